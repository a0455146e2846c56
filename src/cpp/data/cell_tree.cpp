// Each region is cut across its widest direction, at the quantile that leaves both sides a whole
// number of equal cells. A row outside a region is as far from it as the root of the summed squares
// of its distances to the cuts in between, and each region hands its nearest guests down to its
// sides.

#include "data/cell_tree.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <memory>

#include "base/monitor.hpp"
#include "base/tuning.hpp"
#include "data/value_at_rank.hpp"
#include "data/widest_direction.hpp"

namespace svmcore {
namespace {

constexpr double kFarthest = 1e300;  // keeps differences of projections finite
constexpr Index kRowsAtOnce = Index{1} << 16U;
constexpr Index kAhead = 24;
constexpr Index kMostBytesCopied = Index{1} << 24U;

// The caller's rows as a tree sees them.
struct Space {
  const Matrix& matrix;
  Indices features;
  bool by_angle;

  SparseVector entries_of(Index row) const {
    SparseVector entries;
    matrix.for_each_nonzero(row, [&](Index k, double value) {
      if (features.empty() || std::ranges::binary_search(features, k))
        entries.push_back({k, value});
    });
    if (by_angle) normalize(entries);
    return entries;
  }

  std::uint64_t fingerprint(Index row) const {
    std::uint64_t bits = 0;
    for (const Entry& entry : entries_of(row)) {
      bits =
          scramble(scramble(bits + 1 + entry.column) ^ std::bit_cast<std::uint64_t>(entry.value));
    }
    return bits;
  }

  // The terms are added from left to right, so that dense and sparse forms of a row agree.
  template <class View>
  double project(const View& view, Index row, const Cut& cut) const {
    double sum = 0;
    auto next = cut.columns.begin();
    const auto add = [&](Index column, double value) {
      if (next != cut.columns.end() && *next < column) {
        next = std::lower_bound(next, cut.columns.end(), column);
      }
      if (next != cut.columns.end() && *next == column) {
        sum += cut.direction[next++ - cut.columns.begin()] * value;
      }
    };
    if (by_angle) {
      for (const Entry& entry : entries_of(row)) add(entry.column, entry.value);
    } else if constexpr (View::kDense) {
      for (Index k = 0; k < std::ssize(cut.columns); ++k) {
        sum += cut.direction[k] * view.at(row, cut.columns[k]);
      }
    } else {
      view.for_each_stored(row, add);
    }
    return std::clamp(sum, -kFarthest, kFarthest);
  }

  // How far the row lies to the right of the cut. It is never zero.
  double margin(Index row, const Cut& cut, double projection) const {
    constexpr double kLeast = std::numeric_limits<double>::min();
    if (projection != cut.threshold) return projection - cut.threshold;
    return fingerprint(row) >= cut.tie_key ? kLeast : -kLeast;
  }
};

// The distance of a row that was outside already, from a side that it lies `beyond` the cut from.
double further(double earlier, double beyond) {
  const double across = (beyond + std::abs(beyond)) / 2;
  return std::sqrt(earlier * earlier + across * across);
}

struct Region {
  CellRows rows;
  std::vector<double> guest_distances;
  double reach = 0;
  Cut cut;
  std::array<std::unique_ptr<Region>, 2> sides;

  // Its own rows come first, and then its guests.
  Index size() const { return std::ssize(rows.own) + std::ssize(rows.guests); }
  Index position(Index k) const {
    return k < std::ssize(rows.own) ? rows.own[k] : rows.guests[k - std::ssize(rows.own)];
  }

  // In all cells within it, position k becomes positions[k].
  void renumber(Indices positions) {
    rows = {take(positions, rows.own), take(positions, rows.guests)};
    for (const auto& side : sides) {
      if (side) side->renumber(positions);
    }
  }
};

struct Divider {
  Space space;
  Indices rows;
  double rows_per_cell;
  std::vector<double> scales;  // at most 1, so that no product overflows
  double seconds;
  Team& team;
  Monitor clock{};
  Index most_levels = std::numeric_limits<Index>::max();
  bool is_copy = false;
  std::atomic<bool> out_of_time{false};

  double scale_of(Index column) const { return scales.empty() ? 1 : scales[column]; }

  // The direction is a unit vector in the scaled space, and takes the scales into itself.
  Cut widest_cut(Indices own) const {
    const auto scaled_row = [&](Index k) {
      SparseVector entries = space.entries_of(rows[own[k]]);
      for (Entry& entry : entries) entry.value *= scale_of(entry.column);
      return entries;
    };
    Cut cut;
    for (const Entry& entry : widest_direction(std::ssize(own), scaled_row)) {
      cut.columns.push_back(entry.column);
      cut.direction.push_back(entry.value * scale_of(entry.column));
    }
    return cut;
  }

  std::vector<double> project_all(const Region& region) const {
    std::vector<double> projections(region.size());
    team.run(ceil_div(region.size(), kRowsAtOnce), [&](Index batch) {
      const Index first = batch * kRowsAtOnce;
      const Index count = std::min(kRowsAtOnce, region.size() - first);
      std::vector<Index> picked(count);
      for (Index k = 0; k < count; ++k) picked[k] = rows[region.position(first + k)];
      space.matrix.with_view([&](const auto& view) {
        for (Index k = 0; k < count; ++k) {
          if (k + kAhead < count) view.prefetch(picked[k + kAhead]);
          projections[first + k] = space.project(view, picked[k], region.cut);
        }
      });
    });
    return projections;
  }

  // Places the cut so that as nearly `wanted` rows go left as equal rows allow. Returns false if
  // they are all equal.
  bool place(Cut& cut, Indices own, const std::vector<double>& projections, Index wanted) const {
    const Index count = std::ssize(own);
    const double level = value_at_rank(count, wanted, [&](Index k) { return projections[k]; });
    double below = -kInfinity;
    double above = kInfinity;
    Index fewer = 0;
    std::vector<std::uint64_t> ties;
    for (Index k = 0; k < count; ++k) {
      const double value = projections[k];
      fewer += value < level ? 1 : 0;
      if (!is_between(value, below, above)) continue;
      below = value < level ? value : below;
      above = value > level ? value : above;
      if (value == level) ties.push_back(space.fingerprint(rows[own[k]]));
    }
    std::ranges::sort(ties);
    const auto equal = std::ranges::equal_range(ties, ties[wanted - fewer]);
    const Index before = fewer + (equal.begin() - ties.begin());
    const Index after = fewer + (equal.end() - ties.begin());
    if (before == 0 && after == count) return false;
    const bool take_before = after == count || (before > 0 && wanted - before <= after - wanted);
    const Index ties_left = (take_before ? before : after) - fewer;
    const auto midway = [](double low, double high) {
      return std::max(std::midpoint(low, high), std::nextafter(low, high));
    };
    if (ties_left == 0) {
      cut.threshold = midway(below, level);
    } else if (ties_left == std::ssize(ties)) {
      cut.threshold = midway(level, above);
    } else {
      cut.threshold = level;
      cut.tie_key = ties[ties_left];
    }
    return true;
  }

  // `sign` is -1 for the left side, and 1 for the right.
  std::unique_ptr<Region> side_of(const Region& region, Doubles margins, double sign) const {
    const Index own = std::ssize(region.rows.own);
    // From this side. It is negative for the side's own rows.
    const auto distance = [&](Index k) {
      const double beyond = -sign * margins[k];
      if (k < own) return beyond;
      return further(region.guest_distances[k - own], beyond);
    };
    Index inside = 0;
    for (Index k = 0; k < own; ++k) inside += distance(k) < 0 ? 1 : 0;
    const double room =
        kTuning.cells.overlap * std::max(rows_per_cell, static_cast<double>(inside));
    const Index guests = std::min(region.size() - inside, static_cast<Index>(std::ceil(room)));
    const double reach = value_at_rank(region.size(), inside + guests - 1, distance);
    Index at_reach = inside + guests;
    for (Index k = 0; k < region.size(); ++k) at_reach -= distance(k) < reach ? 1 : 0;

    // Sides alternate at random, so each row is written to both lists, and kept by counting it.
    auto side = std::make_unique<Region>();
    side->rows = {std::vector<Index>(inside + 1), std::vector<Index>(guests + 1)};
    side->guest_distances.resize(guests + 1);
    side->reach = reach;
    for (Index k = 0, next_own = 0, next_guest = 0; k < region.size(); ++k) {
      const double away = distance(k);
      side->rows.own[next_own] = side->rows.guests[next_guest] = region.position(k);
      side->guest_distances[next_guest] = away;
      const Index is_own = away < 0 ? 1 : 0;
      next_own += is_own;
      next_guest += (away < reach ? 1 : 0) - is_own;
      if (away == reach && at_reach-- > 0) ++next_guest;
    }
    side->rows.own.pop_back();
    side->rows.guests.pop_back();
    return side;
  }

  // Each level reads all rows in a random order, which is slow in a large table. So a region that
  // has become small is divided on a copy of its rows. Returns whether it was.
  template <class View>
  bool divide_copy(const View& view, Region& region, Index level) {
    if constexpr (View::kDense) {
      using Value = std::remove_cvref_t<decltype(*view.values)>;
      const Index size = region.size();
      const Index width = view.columns;
      if (size * width * Index{sizeof(Value)} > kMostBytesCopied || 2 * size > space.matrix.rows ||
          is_copy)
        return false;
      std::vector<Index> positions(size);
      for (Index k = 0; k < size; ++k) positions[k] = region.position(k);
      const std::vector<Index> picked = take(rows, positions);
      std::vector<Value> values(size * width);
      for (Index k = 0; k < size; ++k) {
        if (k + kAhead < size) view.prefetch(picked[k + kAhead]);
        std::copy_n(view.row(picked[k]), width, values.data() + k * width);
      }
      const Matrix copy{size, width, View{values.data(), width, width}};
      const std::vector<Index> all = index_range(0, size);
      const Index own = std::ssize(region.rows.own);
      region.rows = {index_range(0, own), index_range(own, size)};
      Divider inner{.space = {copy, space.features, space.by_angle},
                    .rows = all,
                    .rows_per_cell = rows_per_cell,
                    .scales = scales,
                    .seconds = seconds,
                    .team = team,
                    .most_levels = most_levels,
                    .is_copy = true};
      inner.divide(region, level);
      if (inner.out_of_time) out_of_time = true;
      region.renumber(positions);
    }
    return View::kDense;
  }

  void divide(Region& region, Index level) {
    const auto on_copy = [&](const auto& view) { return divide_copy(view, region, level); };
    if (level > 0 && space.matrix.with_view(on_copy)) return;
    const Indices own = region.rows.own;
    const Index count = std::ssize(own);
    const Index cells = std::llround(static_cast<double>(count) / rows_per_cell);
    if (cells > 1 && level >= most_levels) {
      out_of_time = true;
    } else if (cells > 1) {
      region.cut = widest_cut(own);
      std::vector<double> values = project_all(region);
      if (place(region.cut, own, values, count * (cells / 2) / cells)) {
        for (Index k = 0; k < region.size(); ++k) {
          const bool is_tie = values[k] == region.cut.threshold;  // only then is the row read
          values[k] = space.margin(is_tie ? rows[region.position(k)] : 0, region.cut, values[k]);
        }
        team.checkpoint();
        region.sides = {side_of(region, values, -1), side_of(region, values, 1)};
        region.rows = CellRows();
      }
    }
    region.guest_distances = std::vector<double>();
    // Every level takes about as long as the first, and all regions should have as many.
    if (level == 0)
      most_levels = static_cast<Index>(std::clamp(seconds / clock.seconds(), 1.0, 1e9));
    if (region.sides[0]) team.run(2, [&](Index side) { divide(*region.sides[side], level + 1); });
  }
};

// Returns what a cut calls this region.
Index flatten(Region& region, Division& division) {
  if (!region.sides[0]) {
    division.cells.push_back(std::move(region.rows));
    division.reaches.push_back(region.reach);
    return -std::ssize(division.cells);
  }
  std::vector<Cut>& cuts = division.tree.cuts;
  const Index number = std::ssize(cuts);
  cuts.emplace_back();
  region.cut.left = flatten(*region.sides[0], division);
  region.cut.right = flatten(*region.sides[1], division);
  cuts[number] = std::move(region.cut);
  return number;
}

}  // namespace

void CellTree::check(Index columns) const {
  const Index count = std::ssize(cuts);
  require(std::ranges::is_sorted(features), "the features of the cuts are not in order");
  std::vector<bool> reached(2 * count + 1, false);  // cells, and then cuts
  for (Index number = 0; number < count; ++number) {
    const Cut& cut = cuts[number];
    Index previous = -1;
    for (const Index column : cut.columns) {
      require(previous < column && column < columns, "a cut reads a column that there is not");
      previous = column;
    }
    for (const Index side : {cut.left, cut.right}) {
      const bool exists = side < 0 ? side >= -count - 1 : number < side && side < count;
      require(exists && !reached[side + count + 1], "the cuts do not make a tree");
      reached[side + count + 1] = true;
    }
  }
}

std::vector<Index> CellTree::route(const Matrix& matrix, Team& team) const {
  std::vector<Index> cells(matrix.rows, 0);
  if (cuts.empty()) return cells;
  const double cycles = (4 * matrix.stored_per_row() + 20) * std::log2(cuts.size() + 1);
  const Space space{matrix, features, by_angle};
  team.split(matrix.rows, cycles, 1, [&](Index begin, Index end) {
    matrix.with_view([&](const auto& view) {
      for (Index row = begin; row < end; ++row) {
        Index at = 0;
        while (at >= 0) {
          const Cut& cut = cuts[at];
          at = space.margin(row, cut, space.project(view, row, cut)) > 0 ? cut.right : cut.left;
        }
        cells[row] = -1 - at;
      }
    });
  });
  return cells;
}

std::vector<Visit> CellTree::spread(const Matrix& matrix, Doubles reaches) const {
  require(reaches.size() == cuts.size() + 1, "there must be one reach for each cell");
  std::vector<double> longest(cuts.size());  // below each cut
  const auto reach_of = [&](Index at) { return at < 0 ? reaches[-1 - at] : longest[at]; };
  for (Index at = std::ssize(cuts) - 1; at >= 0; --at)
    longest[at] = std::max(reach_of(cuts[at].left), reach_of(cuts[at].right));

  const Space space{matrix, features, by_angle};
  std::vector<Visit> visits;
  std::vector<std::pair<Index, double>> open;
  matrix.with_view([&](const auto& view) {
    for (Index row = 0; row < matrix.rows; ++row) {
      open.emplace_back(cuts.empty() ? -1 : 0, -1);
      while (!open.empty()) {
        const auto [at, distance] = open.back();
        open.pop_back();
        if (at < 0) {
          visits.push_back({row, -1 - at, distance});
          continue;
        }
        const Cut& cut = cuts[at];
        const double margin = space.margin(row, cut, space.project(view, row, cut));
        for (const auto& [side, beyond] : {std::pair{cut.left, margin}, {cut.right, -margin}}) {
          const double away = distance < 0 ? beyond : further(distance, beyond);
          if (away < 0 || away < reach_of(side)) open.emplace_back(side, away);
        }
      }
    }
  });
  return visits;
}

std::vector<std::uint64_t> fingerprints(const Matrix& matrix, Indices features) {
  const Space space{matrix, features, false};
  std::vector<std::uint64_t> found(matrix.rows);
  for (Index row = 0; row < matrix.rows; ++row) found[row] = space.fingerprint(row);
  return found;
}

Division divide_into_cells(const Matrix& matrix, Indices rows, const DivisionRequest& request,
                           Team& team) {
  require(request.distances.empty() || request.distances.size() == rows.size(),
          "there must be one distance for each row");
  Region whole;
  whole.rows.own.reserve(rows.size());
  for (Index k = 0; k < std::ssize(rows); ++k) {
    const bool is_own = request.distances.empty() || request.distances[k] < 0;
    (is_own ? whole.rows.own : whole.rows.guests).push_back(k);
    if (!is_own) whole.guest_distances.push_back(request.distances[k]);
  }
  const Index count = std::ssize(whole.rows.own);
  require(count > 0 && request.cell_size > 0, "cells need rows and a size");
  require(request.scales.empty() || std::ssize(request.scales) == matrix.columns,
          "there must be one scale for each column");
  std::vector<double> scales(request.scales.begin(), request.scales.end());
  double largest = std::numeric_limits<double>::min();
  for (const double scale : scales) largest = std::max(largest, std::abs(scale));
  for (double& scale : scales) scale /= largest;
  const Index cells = ceil_div(count, std::min(count, request.cell_size));
  Divider divider{.space = {matrix, request.features, request.by_angle},
                  .rows = rows,
                  .rows_per_cell = static_cast<double>(count) / static_cast<double>(cells),
                  .scales = std::move(scales),
                  .seconds = request.seconds,
                  .team = team};
  if (request.seconds <= 0) divider.most_levels = 0;
  divider.divide(whole, 0);
  Division division{.tree = {.features = {request.features.begin(), request.features.end()},
                             .by_angle = request.by_angle},
                    .out_of_time = divider.out_of_time};
  flatten(whole, division);
  return division;
}

}  // namespace svmcore
