#pragma once

#include "base/least_first.hpp"

namespace svmcore {

// The `count` positions with the least distances, and any that tie with the last, in their order.
template <class T>
std::vector<Index> keep_nearest(std::vector<Index> positions, const std::vector<T>& distances,
                                Index count) {
  if (std::ssize(positions) <= count) return positions;
  std::vector<T> ordered = distances;
  const T farthest = select_rank(std::span(ordered), count - 1);
  Index kept = 0;
  for (Index k = 0; k < std::ssize(distances); ++k) {
    positions[kept] = positions[k];
    kept += distances[k] <= farthest ? 1 : 0;
  }
  positions.resize(kept);
  return positions;
}

}  // namespace svmcore
