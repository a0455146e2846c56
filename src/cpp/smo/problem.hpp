#pragma once

#include <array>
#include <cmath>

#include "base/rounding.hpp"

namespace svmcore {

// The one programme that every formulation reduces to:
//
//   minimise    1/2 b'(K + D) b + p'b
//   subject to  lower <= b <= upper,  and a fixed sum of b within each of one or two groups.
//
// Variable v sits on row v % rows, so a row may carry two variables. A row's coefficient in the
// decision function is the sum of its variables.
//
// With the gradient g = (K + D) b + p, a point is optimal when, in each group, no variable that can
// fall has a greater gradient than one that can rise. The largest such excess is the gap.
struct Problem {
  Index rows = 0;
  std::vector<double> linear;  // p
  std::vector<double> lower;
  std::vector<double> upper;
  std::vector<double> ridge;        // the diagonal of D; empty if it is zero
  std::vector<std::uint8_t> group;  // empty if there is one
  std::array<double, 2> totals{};   // the sum that each group must keep
  double tolerance_scale = 1;       // the gap must reach tol times this
  bool relative_to_margin = false;  // and times the margin, by which the solution will be divided
  double target_origin = 0;         // was taken off the targets, and belongs in the intercept

  Index variables() const { return std::ssize(linear); }
  int groups() const { return group.empty() ? 1 : 2; }
  bool is_free(Index variable, double value) const {
    return value > lower[variable] && value < upper[variable];
  }
  // `score`, or else an infinity that loses every comparison. A table stands in for a branch, whose
  // mispredictions would make a loop's scattered reads wait for each other.
  double if_it_can_rise(Index variable, double value, double score) const {
    return std::array{kInfinity, score}[value < upper[variable] ? 1 : 0];
  }
  double if_it_can_fall(Index variable, double value, double score) const {
    return std::array{-kInfinity, score}[value > lower[variable] ? 1 : 0];
  }
  int group_of(Index v) const { return group.empty() ? 0 : group[v]; }
  Index row_of(Index v) const { return v < rows ? v : v - rows; }
  double ridge_of(Index v) const { return ridge.empty() ? 0 : ridge[v]; }

  // How far the model's coefficients may be from the variables, as a share of them.
  double final_rounding() const { return relative_to_margin ? 2 * kUnit64 : 0; }

  // The gradient, less the kernel's part of it.
  double offset(Index v, double value) const { return linear[v] + ridge_of(v) * value; }

  double coefficient(Index row, Doubles values) const {
    return variables() > rows ? values[row] + values[row + rows] : values[row];
  }
  std::vector<double> coefficients(Doubles values) const {
    std::vector<double> sums(rows, 0.0);
    for (Index v = 0; v < variables(); ++v) sums[row_of(v)] += values[v];
    return sums;
  }
};

// The two ends of the most violating pair in each group.
struct Extremes {
  std::array<double, 2> lowest{kInfinity, kInfinity};     // among variables that can rise
  std::array<double, 2> highest{-kInfinity, -kInfinity};  // among variables that can fall

  double gap(int group) const { return std::max(highest[group] - lowest[group], 0.0); }
  double gap() const { return std::max(gap(0), gap(1)); }

  // The multiplier of a group's sum constraint: the gradient that free variables share.
  double level(int group) const {
    const bool has_low = std::isfinite(lowest[group]);
    const bool has_high = std::isfinite(highest[group]);
    if (has_low && has_high) return lowest[group] / 2 + highest[group] / 2;
    return has_low ? lowest[group] : (has_high ? highest[group] : 0.0);
  }
  double margin() const { return (level(0) - level(1)) / 2; }
};

}  // namespace svmcore
