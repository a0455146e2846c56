#pragma once

#include "data/box.hpp"
#include "data/locality_tree.hpp"

namespace svmcore {

// Some boxes that hold all rows of a shard. They tell how far its rows reach under
// k(x, z) = exp(-gamma |x - z|^2), since no row of a shard is nearer than the nearest of its boxes.
class Outline {
 public:
  static constexpr int kMostHalvings = 64;

  // About `count` boxes. The matrix must outlive it.
  Outline(const Matrix& matrix, Index count, Team& team);

  const std::vector<Box>& boxes() const { return boxes_; }
  // The rows, in an order in which neighbours are close.
  const std::vector<Index>& order() const { return order_; }

  // For each row x, an h with k(x, z) <= 2^-h for every z in one of these boxes.
  std::vector<std::uint8_t> halvings(std::span<const Box> others, double gamma, Team& team) const;

 private:
  Axes axes_;
  std::vector<Index> order_;
  std::vector<Index> edges_;  // of the boxes, in that order
  std::vector<Box> boxes_;
};

}  // namespace svmcore
