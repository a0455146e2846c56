#pragma once

// The error bound that every solver's certificate rests on.
//
// A sum of n products, added in any order with unit roundoff u, differs from the true one by at
// most n u / (1 - n u) times the sum of the terms' sizes (Higham, Accuracy and Stability of
// Numerical Algorithms, section 3.1). A solver bounds each row's sums in this way, and calls a fit
// optimal only if its gap meets the tolerance with every row moved by its bound in the worse
// direction. Rows whose bound is too wide for that are summed again with a CompensatedSum.

#include "base/double_double.hpp"
#include "base/types.hpp"

namespace svmcore {

inline constexpr double kUnit64 = 0x1p-53;
inline constexpr double kUnit32 = 0x1p-24;

constexpr double unit_roundoff(Precision precision) {
  return precision == Precision::float32 ? kUnit32 : kUnit64;
}

// The relative error that this many operations can build up.
constexpr double rounding_of(double operations, double unit = kUnit64) {
  return operations * unit < 0.5 ? operations * unit / (1 - operations * unit) : kInfinity;
}

// The true value lies within `error` of `value`.
struct Bounded {
  double value = 0;
  double error = 0;
};

// A sum that keeps the rounding error of each step, and so is as good as one in twice the precision
// (Ogita, Rump and Oishi, 2005).
class CompensatedSum {
 public:
  void add(DoubleDouble term) {
    const DoubleDouble sum = exact_sum(high_, term.high);
    high_ = sum.high;
    const double lost = sum.low + term.low;
    low_ += lost;
    rounded_ += std::abs(lost) + std::abs(low_);
  }
  void add_product(double a, double b) { add(exact_product(a, b)); }

  DoubleDouble value() const { return exact_sum(high_, low_); }
  // Of `value`. Only the additions to the low part are rounded.
  double error() const { return 2 * kUnit64 * rounded_; }
  // The nearest double, with an error that includes that rounding.
  Bounded bounded() const {
    const DoubleDouble sum = value();
    return {sum.high, error() + std::abs(sum.low)};
  }

 private:
  double high_ = 0;
  double low_ = 0;
  double rounded_ = 0;
};

}  // namespace svmcore
