#include "cluster/outline.hpp"

#include <array>
#include <cmath>
#include <numbers>

namespace svmcore {
namespace {

double squared_gap(const double* low, const double* high, const Box& other) {
  std::array<double, 4> squares{};  // four sums, so that the additions need not wait in turn
  for (Index k = 0; k < std::ssize(other.low); ++k) {
    const double gap = std::max(std::max(other.low[k] - high[k], low[k] - other.high[k]), 0.0);
    squares[k % 4] += gap * gap;
  }
  return squares[0] + squares[1] + squares[2] + squares[3];
}

}  // namespace

Outline::Outline(const Matrix& matrix, Index count, Team& team) {
  require(matrix.rows > 0 && count > 0, "an outline needs rows and boxes");
  axes_.append(matrix, index_range(0, matrix.columns), std::vector(matrix.columns, 0.0), 1);
  const std::vector<Index> all = index_range(0, matrix.rows);
  const LocalityTree tree(axes_, all, team);
  order_ = tree.order();
  edges_ = tree.cut(all, ceil_div(2 * matrix.rows, count));
  boxes_.assign(edges_.size() - 1, Box(matrix.columns));
  team.run(std::ssize(boxes_), [&](Index box) {
    std::vector<double> point(axes_.size());
    for (Index at = edges_[box]; at < edges_[box + 1]; ++at) {
      axes_.read(order_[at], point.data());
      boxes_[box].include(point.data());
    }
  });
}

std::vector<std::uint8_t> Outline::halvings(std::span<const Box> others, double gamma,
                                            Team& team) const {
  const double per_square = gamma * std::numbers::log2e * (1 - 1e-9);  // less the rounding
  std::vector<std::uint8_t> found(order_.size());
  team.run(std::ssize(boxes_), [&](Index box) {
    const auto halvings_between = [&](const double* low, const double* high, const Box& other) {
      return std::fmin(per_square * squared_gap(low, high, other), kMostHalvings);
    };
    // A row is no nearer to another box than its own box is, so most need no look.
    std::vector<std::pair<double, const Box*>> nearest_first;
    for (const Box& other : others) {
      nearest_first.emplace_back(
          std::floor(halvings_between(boxes_[box].low.data(), boxes_[box].high.data(), other)),
          &other);
    }
    std::ranges::sort(nearest_first);
    std::vector<double> point(axes_.size());
    for (Index at = edges_[box]; at < edges_[box + 1]; ++at) {
      double least = kMostHalvings;
      for (const auto& [bound, other] : nearest_first) {
        if (bound >= least) break;
        if (other == nearest_first[0].second) axes_.read(order_[at], point.data());
        least = std::min(least, std::floor(halvings_between(point.data(), point.data(), *other)));
      }
      found[order_[at]] = static_cast<std::uint8_t>(least);
    }
  });
  return found;
}

}  // namespace svmcore
