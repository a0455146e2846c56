#pragma once

#include "smo/inner_solver.hpp"

namespace svmcore {

// Estimates of a fit's rounding errors, from its variables and its tiles. They tell the outer loop
// when more steps are of no use. Only the audit's bounds decide whether a fit is optimal.
class Noise {
 public:
  // In the sums of the variables' sizes and squares, and in the number that are not zero.
  struct Change {
    double mass = 0;
    double squares = 0;
    Index nonzeros = 0;

    void add_move(double from, double to) {
      count(from, -1);
      count(to, 1);
    }
    void add(const Change& other) {
      mass += other.mass;
      squares += other.squares;
      nonzeros += other.nonzeros;
    }
    void count(double value, double sign) {
      mass += sign * std::abs(value);
      squares += sign * value * value;
      if (value != 0) nonzeros += static_cast<Index>(sign);
    }
  };

  explicit Noise(Doubles values) {
    for (const double value : values) total_.count(value, 1);
  }

  void note_move(double from, double to) { total_.add_move(from, to); }
  void note_moves(const Change& change) { total_.add(change); }
  void note_tile(const TileScales& tile) {
    largest_kernel_value_ = std::max(largest_kernel_value_, tile.largest_kernel_value);
    last_ = tile;
  }

  Index nonzeros() const { return total_.nonzeros; }
  double largest_kernel_value() const { return largest_kernel_value_; }
  const TileScales& last_tile() const { return last_; }

  // About how far float64 rounding moves the level of the gradients.
  double of_level() const { return 2 * kUnit64 * total_.mass * last_.typical_kernel_value; }
  // About how far float32 kernel values move a gradient.
  double of_float32() const {
    return 2 * kUnit32 * std::sqrt(std::max(total_.squares, 0.0)) * largest_kernel_value_;
  }
  // About how far the last places of all variables together move a gradient.
  double of_variables() const {
    return last_.coarsest_resolution * std::sqrt(static_cast<double>(total_.nonzeros));
  }

 private:
  Change total_;
  double largest_kernel_value_ = 0;
  TileScales last_;
};

}  // namespace svmcore
