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
#include "data/widest_direction.hpp"

namespace svmcore {
namespace {

constexpr double kFarthest = 1e300;  // keeps differences of projections finite
constexpr Index kRowsAtOnce = Index{1} << 16U;

SparseVector entries_of(const Matrix& matrix, Index row, bool by_angle) {
  SparseVector entries;
  matrix.for_each_nonzero(row, [&](Index k, double value) { entries.push_back({k, value}); });
  if (by_angle) normalize(entries);
  return entries;
}

std::uint64_t fingerprint(const Matrix& matrix, Index row, bool by_angle) {
  std::uint64_t bits = 0;
  for (const Entry& entry : entries_of(matrix, row, by_angle)) {
    bits = scramble(scramble(bits + 1 + entry.column) ^ std::bit_cast<std::uint64_t>(entry.value));
  }
  return bits;
}

// The terms are added from left to right, so that dense and sparse forms of a row agree.
double project(const Matrix& matrix, Index row, bool by_angle, const Cut& cut) {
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
    for (const Entry& entry : entries_of(matrix, row, true)) add(entry.column, entry.value);
    return sum;
  }
  matrix.with_view([&](const auto& view) {
    if constexpr (std::remove_cvref_t<decltype(view)>::kDense) {
      for (Index k = 0; k < std::ssize(cut.columns); ++k) {
        sum += cut.direction[k] * view.at(row, cut.columns[k]);
      }
    } else {
      view.for_each_stored(row, add);
    }
  });
  return std::clamp(sum, -kFarthest, kFarthest);
}

bool goes_right(const Matrix& matrix, Index row, bool by_angle, const Cut& cut, double projection) {
  if (projection != cut.threshold) return projection > cut.threshold;
  return fingerprint(matrix, row, by_angle) >= cut.tie_key;
}

struct Region {
  CellRows rows;
  std::vector<double> guest_distances;  // squared
  Cut cut;
  std::array<std::unique_ptr<Region>, 2> sides;
};

// The value that would be at this position if they were sorted.
double at_rank(std::vector<double> values, Index rank) {
  std::ranges::nth_element(values, values.begin() + rank);
  return values[rank];
}

struct Divider {
  const Matrix& matrix;
  Indices rows;
  double rows_per_cell;
  bool by_angle;
  std::vector<double> scales;  // at most 1, so that no product overflows
  double seconds;
  Team& team;
  Monitor clock{};
  Index most_levels = std::numeric_limits<Index>::max();
  std::atomic<bool> out_of_time{false};

  double scale_of(Index column) const { return scales.empty() ? 1 : scales[column]; }

  // The direction is a unit vector in the scaled space, and takes the scales into itself.
  Cut widest_cut(Indices own) const {
    const auto scaled_row = [&](Index k) {
      SparseVector entries = entries_of(matrix, rows[own[k]], by_angle);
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

  std::vector<double> project_all(Indices positions, const Cut& cut) const {
    constexpr Index kAhead = 16;
    const Index count = std::ssize(positions);
    std::vector<double> projections(count);
    team.run(ceil_div(count, kRowsAtOnce), [&](Index batch) {
      const Index first = batch * kRowsAtOnce;
      const std::vector<Index> picked =
          take(rows, positions.subspan(first, std::min(kRowsAtOnce, count - first)));
      for (Index k = 0; k < std::ssize(picked); ++k) {
        matrix.prefetch_ahead(picked, k + kAhead);
        projections[first + k] = project(matrix, picked[k], by_angle, cut);
      }
    });
    return projections;
  }

  // Places the cut so that as nearly `wanted` rows go left as equal rows allow. Returns false if
  // they are all equal.
  bool place(Cut& cut, Indices own, const std::vector<double>& projections, Index wanted) const {
    const Index count = std::ssize(own);
    const double level = at_rank(projections, wanted);
    double below = -kInfinity;
    double above = kInfinity;
    Index fewer = 0;
    std::vector<std::uint64_t> ties;
    for (Index k = 0; k < count; ++k) {
      const double value = projections[k];
      fewer += value < level ? 1 : 0;
      below = std::max(below, value < level ? value : -kInfinity);
      above = std::min(above, value > level ? value : kInfinity);
      if (value == level) ties.push_back(fingerprint(matrix, rows[own[k]], by_angle));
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

  // `projections` are those of the region's own rows, and then of its guests.
  std::unique_ptr<Region> side_of(const Region& region, const std::vector<double>& projections,
                                  bool right) const {
    const Index own = std::ssize(region.rows.own);
    const auto position = [&](Index k) {
      return k < own ? region.rows.own[k] : region.rows.guests[k - own];
    };
    // Calls visit(k, squared distance from this side), which is negative for the side's own rows.
    const auto for_each_row = [&](auto visit) {
      for (Index k = 0; k < std::ssize(projections); ++k) {
        const double margin = projections[k] - region.cut.threshold;
        const bool is_right = margin == 0 ? goes_right(matrix, rows[position(k)], by_angle,
                                                       region.cut, projections[k])
                                          : margin > 0;
        const double across = is_right == right ? 0 : margin * margin;
        const double inside = is_right == right ? -1 : across;
        visit(k, k < own ? inside : region.guest_distances[k - own] + across);
      }
    };
    auto side = std::make_unique<Region>();
    std::vector<double> distances;
    distances.reserve(projections.size());
    side->rows.own.reserve(own);
    for_each_row([&](Index k, double distance) {
      distance < 0 ? side->rows.own.push_back(position(k)) : distances.push_back(distance);
    });
    side->rows.own.shrink_to_fit();
    const double room =
        kTuning.cells.overlap * std::max(rows_per_cell, static_cast<double>(side->rows.own.size()));
    const Index guests = std::min(std::ssize(distances), static_cast<Index>(std::ceil(room)));
    std::ranges::nth_element(distances, distances.begin() + guests - 1);
    const double reach = distances[guests - 1];
    Index at_reach = std::count(distances.begin(), distances.begin() + guests, reach);
    distances = std::vector<double>();
    side->rows.guests.reserve(guests);
    side->guest_distances.reserve(guests);
    for_each_row([&](Index k, double distance) {
      if (distance < 0 || distance > reach || (distance == reach && at_reach-- <= 0)) return;
      side->rows.guests.push_back(position(k));
      side->guest_distances.push_back(distance);
    });
    return side;
  }

  void divide(Region& region, Index level) {
    const Indices own = region.rows.own;
    const Index count = std::ssize(own);
    const Index cells = std::llround(static_cast<double>(count) / rows_per_cell);
    if (cells > 1 && level >= most_levels) {
      out_of_time = true;
    } else if (cells > 1) {
      region.cut = widest_cut(own);
      std::vector<double> projections = project_all(own, region.cut);
      if (place(region.cut, own, projections, count * (cells / 2) / cells)) {
        const std::vector<double> of_guests = project_all(region.rows.guests, region.cut);
        projections.insert(projections.end(), of_guests.begin(), of_guests.end());
        for (const bool right : {false, true}) {
          team.checkpoint();
          region.sides[right ? 1 : 0] = side_of(region, projections, right);
        }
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
  team.split(matrix.rows, cycles, 1, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      Index at = 0;
      while (at >= 0) {
        const Cut& cut = cuts[at];
        const double projection = project(matrix, row, by_angle, cut);
        at = goes_right(matrix, row, by_angle, cut, projection) ? cut.right : cut.left;
      }
      cells[row] = -1 - at;
    }
  });
  return cells;
}

Division divide_into_cells(const Matrix& matrix, Indices rows, const DivisionRequest& request,
                           Team& team) {
  const Index count = std::ssize(rows);
  require(count > 0 && request.cell_size > 0, "cells need rows and a size");
  require(request.scales.empty() || std::ssize(request.scales) == matrix.columns,
          "there must be one scale for each column");
  std::vector<double> scales(request.scales.begin(), request.scales.end());
  double largest = std::numeric_limits<double>::min();
  for (const double scale : scales) largest = std::max(largest, std::abs(scale));
  for (double& scale : scales) scale /= largest;
  const Index cells = ceil_div(count, std::min(count, request.cell_size));
  Divider divider{.matrix = matrix,
                  .rows = rows,
                  .rows_per_cell = static_cast<double>(count) / static_cast<double>(cells),
                  .by_angle = request.by_angle,
                  .scales = std::move(scales),
                  .seconds = request.seconds,
                  .team = team};
  if (request.seconds <= 0) divider.most_levels = 0;
  Region whole;
  whole.rows.own = index_range(0, count);
  divider.divide(whole, 0);
  Division division{.tree = {.by_angle = request.by_angle}, .out_of_time = divider.out_of_time};
  flatten(whole, division);
  return division;
}

}  // namespace svmcore
