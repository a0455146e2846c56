#include "base/double_double.hpp"

#include <array>
#include <numbers>

namespace svmcore {
namespace {

constexpr DoubleDouble kLn2{std::numbers::ln2, 2.3190468138462996e-17};
constexpr int kHalvings = 5;
constexpr int kSeriesTerms = 13;  // for arguments up to ln 2 / 2^(kHalvings + 1)

DoubleDouble times_power_of_two(DoubleDouble a, int exponent) {
  return {std::ldexp(a.high, exponent), std::ldexp(a.low, exponent)};
}

std::array<DoubleDouble, kSeriesTerms + 1> inverse_factorials() noexcept {
  std::array<DoubleDouble, kSeriesTerms + 1> table{1.0};
  for (int k = 1; k <= kSeriesTerms; ++k) table[k] = table[k - 1] / static_cast<double>(k);
  return table;
}

const auto kInverseFactorials = inverse_factorials();

}  // namespace

// exp(a) = 2^n (1 + m), where m = expm1(a - n ln 2) comes from the series of a small fraction of
// that argument, doubled by expm1(2x) = expm1(x) (expm1(x) + 2).
DoubleDouble exp(DoubleDouble a) {
  if (!(std::abs(a.high) < 700)) return std::exp(a.high);
  const double whole = std::nearbyint(a.high * std::numbers::log2e);
  const DoubleDouble x = times_power_of_two(a - kLn2 * whole, -kHalvings);
  DoubleDouble m;
  for (int k = kSeriesTerms; k >= 1; --k) m = (m + kInverseFactorials[k]) * x;
  for (int k = 0; k < kHalvings; ++k) m = m * (m + 2.0);
  return times_power_of_two(m + 1.0, static_cast<int>(whole));
}

// The logarithm of the mantissa, by one step of Newton's method on exp(y) = mantissa.
DoubleDouble log(DoubleDouble a) {
  if (!(a.high > 0 && std::isfinite(a.high))) return std::log(a.high);
  const int exponent = std::ilogb(a.high);
  const DoubleDouble mantissa = times_power_of_two(a, -exponent);
  const DoubleDouble first = std::log(mantissa.high);
  return first + (mantissa * exp(-first) - 1.0) + kLn2 * static_cast<double>(exponent);
}

}  // namespace svmcore
