#pragma once

#include "base/rounding.hpp"
#include "kernel/points.hpp"

namespace svmcore {

// s(x, x) + s(z, z) - 2 s(x, z) cancels when x and z are close. Unless gamma s(x, x) is harmless,
// Gram takes distances below this share of their operands from the differences instead.
inline constexpr double kCancelledShare = 1e-3;
template <class T>
inline constexpr double kHarmlessExponent = std::is_same_v<T, float> ? 1e4 : 200;

// What the rounding errors of one measure grow with, for a row or as a bound over several.
struct Extent {
  double size = 0;   // the squared norm for products, and otherwise the L1 norm
  double terms = 0;  // the entries that are stored

  void include(const Extent& other) {
    size = std::max(size, other.size);
    terms = std::max(terms, other.terms);
  }
};
using Extents = std::span<const Extent>;  // by measure

// Widens `extents` to include one of the points. External measures are left as they are.
template <class T>
void include_point(const KernelPlan& plan, const Points<T>& points, Index point,
                   std::span<Extent> extents);

// No value is larger in size than `size`, or is computed with a greater error than `error`.
struct ValueBound {
  double size = 0;
  double error = 0;
};

// Gram's values of plain RBF in float32 are off by at most their `error` times themselves, plus
// this.
inline constexpr double kLeastGaussian = 0x1p-58;

// A rigorous bound on Gram's values between any two rows within these extents. It is infinite where
// none is known. Code that centres the rows in its own way gives its bound on
// gamma (s(x, x) + s(z, z)) as `least_exponent`.
ValueBound bound_values(const KernelPlan& plan, Extents left, Extents right, Precision precision,
                        double least_exponent = 0);

}  // namespace svmcore
