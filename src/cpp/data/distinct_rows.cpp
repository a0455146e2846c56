#include "data/distinct_rows.hpp"

#include <bit>
#include <tuple>

namespace svmcore {
namespace {

struct Keyed {
  std::uint64_t hash;
  Index row;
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
  if constexpr (!View::kDense) {
    if (stored_alike(view, left, right)) return true;
  }
  bool same = true;
  view.for_each_stored(left, [&](Index k, double value) { same &= view.at(right, k) == value; });
  if constexpr (!View::kDense) {
    view.for_each_stored(right, [&](Index k, double value) { same &= view.at(left, k) == value; });
  }
  return same;
}

// Hashes are uniform, so one pass into buckets by the leading bits leaves little to sort.
std::vector<Keyed> sort_by_hash(const std::vector<Keyed>& keyed) {
  const auto shift = 64 - std::bit_width(keyed.size() / 4 + 1);
  std::vector<Index> ends((std::size_t{1} << (64 - shift)) + 1, 0);
  for (const Keyed& item : keyed) ++ends[(item.hash >> shift) + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<Keyed> sorted(keyed.size());
  for (const Keyed& item : keyed) sorted[ends[item.hash >> shift]++] = item;
  Index begin = 0;
  for (const Index end : ends) {
    std::sort(sorted.begin() + begin, sorted.begin() + end, [](const Keyed& a, const Keyed& b) {
      return std::tie(a.hash, a.row) < std::tie(b.hash, b.row);
    });
    begin = end;
  }
  return sorted;
}

}  // namespace

DistinctRows find_distinct_rows(const Matrix& matrix, Doubles targets, Doubles weights,
                                bool by_target, Team& team) {
  std::vector<Keyed> keyed(matrix.rows);
  team.split(matrix.rows, 3 * matrix.stored_per_row() + 10, 1, [&](Index begin, Index end) {
    matrix.with_view([&](const auto& view) {
      for (Index row = begin; row < end; ++row)
        keyed[row] = {hash_row(view, row, targets[row]), row};
    });
  });
  std::erase_if(keyed, [&](const Keyed& item) { return !(weights[item.row] > 0); });
  keyed = sort_by_hash(keyed);
  team.checkpoint();

  // A collision of hashes can only leave duplicates unmerged, which is harmless.
  std::vector<Index> original(matrix.rows, -1);
  DistinctRows distinct;
  matrix.with_view([&](const auto& view) {
    for (Index k = 0; k < std::ssize(keyed); ++k) {
      const Index row = keyed[k].row;
      const bool repeats = k > 0 && keyed[k].hash == keyed[k - 1].hash &&
                           targets[row] == targets[distinct.rows.back()] &&
                           same_features(view, row, distinct.rows.back());
      if (!repeats) distinct.rows.push_back(row);
      original[row] = distinct.rows.back();
    }
  });
  if (by_target) {
    std::vector<std::pair<double, Index>> labelled;
    labelled.reserve(distinct.rows.size());
    for (const Index row : distinct.rows) labelled.emplace_back(targets[row], row);
    std::ranges::stable_sort(labelled, {}, &std::pair<double, Index>::first);
    for (Index k = 0; k < std::ssize(labelled); ++k) distinct.rows[k] = labelled[k].second;
  }

  distinct.position.assign(matrix.rows, -1);
  for (Index k = 0; k < std::ssize(distinct.rows); ++k) distinct.position[distinct.rows[k]] = k;
  for (Index row = 0; row < matrix.rows; ++row) {
    if (original[row] >= 0) distinct.position[row] = distinct.position[original[row]];
  }
  return distinct;
}

}  // namespace svmcore
