#pragma once

#include <type_traits>

#include "base/rounding.hpp"

namespace svmcore {

// Ball arithmetic: the true value lies within `radius` of `centre`, which is a double or a
// DoubleDouble. Each operation adds its own rounding error to the radius.
template <class Number>
struct Ball {
  Number centre = 0.0;
  double radius = 0;

  static constexpr bool kIsDouble = std::is_same_v<Number, double>;
  static constexpr double kUnit = kIsDouble ? kUnit64 : DoubleDouble::kUnit;
  static constexpr double kFunctionUnit = kUnit * (kIsDouble ? 4 : kFunctionOperations);
  static constexpr double kUnderflow = 1e-290;

  double size() const { return std::abs(static_cast<double>(centre)); }

  friend Ball operator+(const Ball& a, const Ball& b) {
    return rounded(a.centre + b.centre, a.radius + b.radius, kUnit);
  }
  friend Ball operator*(const Ball& a, const Ball& b) {
    return rounded(a.centre * b.centre, a.size() * b.radius + a.radius * (b.size() + b.radius),
                   kUnit);
  }

  Ball reciprocal() const {
    if (radius >= size() / 2) return {0.0, kInfinity};
    return rounded(Number{1.0} / centre, 2 * radius / size() / size(), 2 * kUnit);
  }

  Ball exponential() const {
    using std::exp;
    if (radius > 0.5) return {0.0, std::exp(static_cast<double>(centre) + radius)};
    return rounded(exp(centre), 0, radius * (1 + radius) + kFunctionUnit * (1 + size()));
  }

  Ball hyperbolic_tangent() const {
    using std::exp;
    const double sign = static_cast<double>(centre) < 0 ? -1 : 1;
    const Number decay = exp(centre * (-2 * sign));
    const double slope = std::min(1.0, 4 * std::exp(-2 * (size() - radius)));
    return {(Number{1.0} - decay) / (decay + 1.0) * sign, slope * radius + 4 * kFunctionUnit};
  }

  Ball whole_power(Index exponent) const {
    Ball result{1.0};
    for (Ball base = *this; exponent > 0; exponent /= 2, base = base * base) {
      if (exponent % 2 == 1) result = result * base;
    }
    return result;
  }

  // For a value that is not negative.
  Ball real_power(double exponent) const {
    using std::log;
    if (radius >= size() / 2) {
      return {0.0, exponent > 0 ? std::pow(size() + radius, exponent) : kInfinity};
    }
    const Ball logarithm = rounded(log(centre), 2 * radius / size() + kFunctionUnit, kFunctionUnit);
    return (logarithm * Ball{exponent}).exponential();
  }

 private:
  static Ball rounded(Number value, double inherited, double share) {
    return {value, inherited + share * std::abs(static_cast<double>(value)) + kUnderflow};
  }
};

}  // namespace svmcore
