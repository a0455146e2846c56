#pragma once

#include "base/types.hpp"

namespace svmcore {

// The `count` positions with the least distances, and any that tie with the last, in their order.
template <class T>
std::vector<Index> keep_nearest(std::vector<Index> positions, const std::vector<T>& distances,
                                Index count) {
  if (std::ssize(positions) <= count) return positions;
  std::vector<T> ordered = distances;
  std::ranges::nth_element(ordered, ordered.begin() + count - 1);
  Index kept = 0;
  for (Index k = 0; k < std::ssize(distances); ++k) {
    positions[kept] = positions[k];
    kept += distances[k] <= ordered[count - 1] ? 1 : 0;
  }
  positions.resize(kept);
  return positions;
}

}  // namespace svmcore
