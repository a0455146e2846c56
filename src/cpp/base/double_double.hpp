#pragma once

#include <cmath>

namespace svmcore {

// A number held as the sum of two doubles, which gives about 31 digits on every platform
// (Dekker, 1971). `high` is the nearest double.
struct DoubleDouble {
  double high = 0;
  double low = 0;

  // A bound on the relative error of one arithmetic operation.
  static constexpr double kUnit = 0x1p-101;

  constexpr DoubleDouble() = default;
  constexpr DoubleDouble(double value) : high(value) {}  // NOLINT: widening loses nothing
  constexpr DoubleDouble(double leading, double rest) : high(leading), low(rest) {}
  explicit constexpr operator double() const { return high; }
};

// a + b and a b, without error.
inline DoubleDouble exact_sum(double a, double b) {
  const double sum = a + b;
  const double from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}
inline DoubleDouble exact_product(double a, double b) {
  const double product = a * b;
  return {product, std::fma(a, b, -product)};
}

// The same as exact_sum, where `large` is zero or no smaller in size than `small`.
inline DoubleDouble normalised(double large, double small) {
  const double sum = large + small;
  return {sum, small - (sum - large)};
}

inline DoubleDouble operator-(DoubleDouble a) { return {-a.high, -a.low}; }
inline DoubleDouble operator+(DoubleDouble a, DoubleDouble b) {
  const DoubleDouble highs = exact_sum(a.high, b.high);
  const DoubleDouble lows = exact_sum(a.low, b.low);
  const DoubleDouble partial = normalised(highs.high, highs.low + lows.high);
  return normalised(partial.high, partial.low + lows.low);
}
inline DoubleDouble operator-(DoubleDouble a, DoubleDouble b) { return a + -b; }
inline DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
  const DoubleDouble highs = exact_product(a.high, b.high);
  return normalised(highs.high, highs.low + (a.high * b.low + a.low * b.high));
}
inline DoubleDouble operator/(DoubleDouble a, DoubleDouble b) {
  const double first = a.high / b.high;
  return normalised(first, (a - b * first).high / b.high);
}

// Their relative errors stay below kFunctionOperations units, and for exp that times 1 + |a|.
// The error of log is that much in absolute terms, times 1 + |log a|.
inline constexpr double kFunctionOperations = 64;
DoubleDouble exp(DoubleDouble a);
DoubleDouble log(DoubleDouble a);

}  // namespace svmcore
