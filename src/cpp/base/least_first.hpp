#pragma once

// Quickselect and a partial quicksort whose partitions do not branch on the data. On a few thousand
// values in random order, mispredicted branches are most of the standard algorithms' time.

#include <bit>

#include "base/types.hpp"

namespace svmcore {

// Moves what is less than a median of three to the front, and returns how many that is.
template <class T>
Index partition_about_median(std::span<T> items) {
  const auto [low, high] = std::minmax(items[items.size() / 4], items[items.size() / 2]);
  const T pivot = std::max(low, std::min(high, items[items.size() * 3 / 4]));
  Index edge = 0;
  for (T& slot : items) {
    const T item = slot;
    slot = items[edge];
    items[edge] = item;
    edge += item < pivot ? 1 : 0;
  }
  return edge;
}

// Few items, ties and unlucky pivots are left to the standard algorithms.
inline constexpr Index kFewestToPartition = 12;
inline int partitions_allowed(std::size_t size) {
  return 2 * static_cast<int>(std::bit_width(size));
}

// As std::nth_element: it returns the item of that rank, and puts the lesser ones before it.
template <class T>
T select_rank(std::span<T> items, Index rank) {
  for (int left = partitions_allowed(items.size());
       left > 0 && std::ssize(items) >= kFewestToPartition; --left) {
    const Index edge = partition_about_median(items);
    if (edge == 0) break;
    items = rank < edge ? items.first(edge) : items.subspan(edge);
    if (rank >= edge) rank -= edge;
  }
  std::nth_element(items.begin(), items.begin() + rank, items.end());
  return items[rank];
}

template <class T>
void sort_items(std::span<T> items, int partitions_left) {  // NOLINT(misc-no-recursion): bounded
  while (partitions_left-- > 0 && std::ssize(items) >= kFewestToPartition) {
    const Index edge = partition_about_median(items);
    if (edge == 0) break;
    sort_items(items.first(edge), partitions_left);
    items = items.subspan(edge);
  }
  std::sort(items.begin(), items.end());
}

// Puts the `count` least items first, in order.
template <class T>
void least_first(std::span<T> items, Index count) {
  if (count < std::ssize(items)) select_rank(items, count);
  sort_items(items.first(std::min(count, std::ssize(items))), partitions_allowed(items.size()));
}

}  // namespace svmcore
