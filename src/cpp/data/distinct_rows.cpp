#include "data/distinct_rows.hpp"

#include <bit>
#include <tuple>

namespace svmcore {
namespace {

struct Keyed {
  std::uint64_t hash;
  Index row;
};

template <class View>
struct OnFeatures {
  static constexpr bool kDense = View::kDense;
  const View& view;
  const std::vector<std::uint8_t>& is_read;

  double at(Index row, Index column) const { return view.at(row, column); }
  template <class Visit>
  void for_each_stored(Index row, Visit visit) const {
    view.for_each_stored(row, [&](Index column, double value) {
      if (column < std::ssize(is_read) && is_read[column] != 0) visit(column, value);
    });
  }
};

// Zeros add nothing, so that dense and sparse forms of a row agree.
template <class View>
std::uint64_t hash_row(const View& view, Index row, double target) {
  std::uint64_t sum = std::bit_cast<std::uint64_t>(target + 0.0);
  view.for_each_stored(row, [&](Index column, double value) {
    const auto bits = std::bit_cast<std::uint64_t>(value + 0.0);
    std::uint64_t mixed = (bits ^ (bits >> 31U)) * (0x9E3779B97F4A7C15ULL * (2 * column + 1));
    mixed ^= mixed >> 29U;
    sum += mixed * 0xD6E8FEB86659FD93ULL;
  });
  return scramble(sum);
}

template <class View>
bool stored_alike(const View& view, Index left, Index right) {
  const auto alike = [&](const auto* stored) {
    return std::equal(stored + view.starts[left], stored + view.starts[left + 1],
                      stored + view.starts[right], stored + view.starts[right + 1]);
  };
  return alike(view.indices) && alike(view.values);
}

// Sparse rows that are not stored alike can still differ only by stored zeros.
template <class View>
bool same_features(const View& view, Index left, Index right) {
  if constexpr (requires { view.starts; }) {
    if (stored_alike(view, left, right)) return true;
  }
  bool same = true;
  view.for_each_stored(left, [&](Index k, double value) { same &= view.at(right, k) == value; });
  if constexpr (!View::kDense) {
    view.for_each_stored(right, [&](Index k, double value) { same &= view.at(left, k) == value; });
  }
  return same;
}

// Sorts into 2^bits buckets by the bits of the hash that follow the first `skipped`. Returns where
// each bucket ends.
std::vector<Index> spread(std::span<const Keyed> in, unsigned skipped, unsigned bits, Keyed* out) {
  const auto bucket = [&](const Keyed& item) { return item.hash << skipped >> (64 - bits); };
  std::vector<Index> ends((std::size_t{1} << bits) + 1, 0);
  for (const Keyed& item : in) ++ends[bucket(item) + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  for (const Keyed& item : in) out[ends[bucket(item)]++] = item;
  ends.pop_back();
  return ends;
}

// Hashes are uniform, so buckets by their leading bits leave little to sort. The first pass makes
// parts that fit in the processor's cache.
void sort_by_hash(std::vector<Keyed>& keyed, Team& team) {
  constexpr std::size_t kPart = 16384;
  const auto leading = static_cast<unsigned>(std::bit_width(keyed.size() / kPart + 1));
  std::vector<Keyed> parts(keyed.size());
  const std::vector<Index> ends = spread(keyed, 0, leading, parts.data());
  const double cycles = 50 * static_cast<double>(keyed.size() >> leading);
  team.split(std::ssize(ends), cycles, 1, [&](Index first, Index last) {
    for (Index part = first; part < last; ++part) {
      const Index start = part == 0 ? 0 : ends[part - 1];
      const std::span<const Keyed> in(parts.data() + start, ends[part] - start);
      Keyed* out = keyed.data() + start;
      Index begin = 0;
      for (const Index end : spread(in, leading, std::bit_width(in.size() / 2 + 1), out)) {
        std::sort(out + begin, out + end, [](const Keyed& a, const Keyed& b) {
          return std::tie(a.hash, a.row) < std::tie(b.hash, b.row);
        });
        begin = end;
      }
    }
  });
}

void sort_by_target(DistinctRows& distinct, Doubles targets) {
  const Index count = std::ssize(distinct.rows);
  std::vector<std::pair<double, Index>> labelled(count);
  for (Index k = 0; k < count; ++k) labelled[k] = {targets[distinct.rows[k]], k};
  std::ranges::stable_sort(labelled, {}, &std::pair<double, Index>::first);
  std::vector<Index> rows(count);
  std::vector<Index> moved_to(count);
  for (Index k = 0; k < count; ++k) {
    rows[k] = distinct.rows[labelled[k].second];
    moved_to[labelled[k].second] = k;
  }
  distinct.rows = std::move(rows);
  for (Index& position : distinct.position) position = position < 0 ? -1 : moved_to[position];
}

}  // namespace

DistinctRows find_distinct_rows(const Matrix& matrix, Doubles targets, Doubles weights,
                                bool by_target, Team& team, Indices features) {
  std::vector<std::uint8_t> is_read(features.empty() ? 0 : features.back() + 1, 0);
  for (const Index column : features) is_read[column] = 1;
  const auto with_view = [&](auto visit) {
    matrix.with_view([&]<class View>(const View& view) {
      features.empty() ? visit(view) : visit(OnFeatures<View>{view, is_read});
    });
  };
  std::vector<Keyed> keyed(matrix.rows);
  team.split(matrix.rows, 3 * matrix.stored_per_row() + 10, 1, [&](Index begin, Index end) {
    with_view([&](const auto& view) {
      for (Index row = begin; row < end; ++row)
        keyed[row] = {hash_row(view, row, targets[row]), row};
    });
  });
  std::erase_if(keyed, [&](const Keyed& item) { return !(weights[item.row] > 0); });
  sort_by_hash(keyed, team);
  team.checkpoint();

  // A collision of hashes can only leave duplicates unmerged, which is harmless.
  constexpr Index kAhead = 16;
  DistinctRows distinct{.position = std::vector<Index>(matrix.rows, -1)};
  distinct.rows.reserve(keyed.size());
  with_view([&](const auto& view) {
    for (Index k = 0; k < std::ssize(keyed); ++k) {
      if (k + kAhead < std::ssize(keyed)) prefetch_line(&distinct.position[keyed[k + kAhead].row]);
      const Index row = keyed[k].row;
      const bool repeats = k > 0 && keyed[k].hash == keyed[k - 1].hash &&
                           targets[row] == targets[distinct.rows.back()] &&
                           same_features(view, row, distinct.rows.back());
      if (!repeats) distinct.rows.push_back(row);
      distinct.position[row] = std::ssize(distinct.rows) - 1;
    }
  });
  keyed = std::vector<Keyed>();
  distinct.rows.shrink_to_fit();
  if (by_target) sort_by_target(distinct, targets);
  return distinct;
}

}  // namespace svmcore
