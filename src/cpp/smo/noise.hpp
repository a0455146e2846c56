#pragma once

#include "smo/inner_solver.hpp"

namespace svmcore {

// Estimates of a fit's rounding errors, from its variables and its tiles. They tell the outer loop
// when more steps are of no use. Only the audit's bounds decide whether a fit is optimal.
class Noise {
 public:
  explicit Noise(Doubles values) {
    for (const double value : values) count(value, 1);
  }

  void note_move(double from, double to) {
    count(from, -1);
    count(to, 1);
  }
  void note_tile(const TileScales& tile) {
    largest_kernel_value_ = std::max(largest_kernel_value_, tile.largest_kernel_value);
    last_ = tile;
  }

  Index nonzeros() const { return nonzeros_; }
  double largest_kernel_value() const { return largest_kernel_value_; }
  const TileScales& last_tile() const { return last_; }

  // About how far float64 rounding moves the level of the gradients.
  double of_level() const { return 2 * kUnit64 * mass_ * last_.typical_kernel_value; }
  // About how far float32 kernel values move a gradient.
  double of_float32() const {
    return 2 * kUnit32 * std::sqrt(std::max(squares_, 0.0)) * largest_kernel_value_;
  }
  // About how far the last places of all variables together move a gradient.
  double of_variables() const {
    return last_.coarsest_resolution * std::sqrt(static_cast<double>(nonzeros_));
  }

 private:
  void count(double value, double sign) {
    mass_ += sign * std::abs(value);
    squares_ += sign * value * value;
    if (value != 0) nonzeros_ += static_cast<Index>(sign);
  }

  double mass_ = 0;
  double squares_ = 0;
  Index nonzeros_ = 0;
  double largest_kernel_value_ = 0;
  TileScales last_;
};

}  // namespace svmcore
