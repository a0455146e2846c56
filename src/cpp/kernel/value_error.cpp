#include "kernel/value_error.hpp"

namespace svmcore {
namespace {

// In roundings: the error of the vector routines' exp and tanh, and of centring and narrowing the
// rows and combining the three parts of a distance.
constexpr double kFunctionRoundings = 16;
constexpr double kDistanceRoundings = 8;
// In float64, the greatest gamma (s(x, x) + s(z, z)) k(x, z) at which Gram expands a distance.
constexpr double kLargestExpanded = 500;

// Values lie in [low, high], and are computed to within `error`. They are also computed to within
// `relative` times their scale, which is their own size for a distance and its powers, and
// sqrt(k(x, x) k(z, z)) for a positive kernel.
struct Interval {
  double low = 0;
  double high = 0;
  double error = 0;
  double relative = kInfinity;

  double size() const { return std::max(-low, high); }
};
constexpr Interval kUnknown{-kInfinity, kInfinity, kInfinity};

// Follows the errors through a kernel's operations.
class ErrorAlgebra {
 public:
  ErrorAlgebra(const KernelPlan& plan, Extents left, Extents right, Precision precision,
               double least_exponent)
      : frames_(plan.frames()),
        left_(left),
        right_(right),
        narrow_(precision == Precision::float32),
        unit_(unit_roundoff(precision)),
        underflow_(narrow_ ? 1e-36 : 1e-300),
        least_exponent_(least_exponent) {}

  Interval similarity(Index m) const {
    const double mean =
        std::sqrt(left_[m].size + underflow_) * std::sqrt(right_[m].size + underflow_);
    if (frames_[m].measure.external()) return rounded({-mean, mean, 0}, 1);
    if (narrow_ && !is_product(m)) return kUnknown;
    // The other measures are similarities only of rows without negative entries.
    const double size = is_harmonic(m) ? 2 * mean : mean;
    return rounded({-size, size, terms(m) * underflow_, 0}, terms(m) + 4);
  }

  Interval distance(Index m) const {
    if (narrow_) return kUnknown;
    const double error = distance_error(m, left_[m].size, right_[m].size);
    const double relative = 3 * rounding_of(terms(m) + kDistanceRoundings) / kCancelledShare;
    return {0, 2 * (left_[m].size + right_[m].size), error, is_product(m) ? relative : kInfinity};
  }

  Interval gaussian(Index m, double gamma) const {
    const double left = left_[m].size;
    const double right = right_[m].size;
    const bool in_range = gamma > 1e-12 && gamma < 1e12 && gamma * (left + right) < 1e9;
    if (narrow_ && (is_harmonic(m) || !in_range)) return kUnknown;
    // Against a much longer row, the value is below kLeastGaussian.
    const auto reach = [&](double size) {
      return is_product(m) ? 2 * size + 100 / gamma : kInfinity;
    };
    double error =
        gamma * distance_error(m, std::min(left, reach(right)), std::min(right, reach(left)));
    const double for_each_operand = 2 * rounding_of(terms(m) + kDistanceRoundings, unit_);
    if (!narrow_ && is_product(m)) error = std::min(error, kLargestExpanded * for_each_operand);
    error = std::max(error, ((narrow_ ? 0 : 1) + least_exponent_) * for_each_operand);
    if (narrow_ && gamma * (left + right) * for_each_operand > 0.5) return kUnknown;
    error = std::expm1(error) + kFunctionRoundings * unit_ + kLeastGaussian;
    return {0, 1, error, error};
  }

  // The union U is at least (s(x, x) + s(z, z)) / 2, and so at least the sum of the sizes of the
  // terms of s(x, z). Each of the three sums is therefore off by a share of U, however long the
  // rows are. Gram keeps U far above the range where terms underflow.
  Interval tanimoto(Index m) const {
    const double largest = narrow_ ? 1e30 : 1e300;
    if (is_harmonic(m) || !(left_[m].size + right_[m].size < largest)) return kUnknown;
    const double each_sum = rounding_of(terms(m) + 2, unit_) + 2 * rounding_of(terms(m));
    const double error = 2 * each_sum + 2 * kDistanceRoundings * unit_;
    if (error > 0.25) return kUnknown;
    return rounded({is_product(m) ? -1.0 : 0.0, 1, error / (1 - error), error / (1 - error)}, 1);
  }

  Interval exp(const Interval& in, double factor) const {
    const double high = std::exp(std::max(factor * in.low, factor * in.high));
    const double relative = std::expm1(std::abs(factor) * (in.error + 4 * unit_ * in.size()));
    return rounded({0, high, high * (relative + kLeastGaussian), relative + kLeastGaussian},
                   kFunctionRoundings);
  }

  Interval affine(const Interval& in, double factor, double offset) const {
    const auto [low, high] = std::minmax({factor * in.low, factor * in.high});
    const double error = std::abs(factor) * in.error + underflow_ * (1 + in.size()) +
                         2 * unit_ * (std::abs(factor) * in.size() + std::abs(offset));
    const bool keeps_scale = factor >= 0 && offset >= 0;
    return rounded(
        {low + offset, high + offset, error, keeps_scale ? in.relative + 2 * unit_ : kInfinity}, 1);
  }

  Interval power(const Interval& in, double exponent) const {
    if (exponent == 0) return {1, 1, 0, 0};
    if (!is_whole_power(exponent) && (narrow_ || in.low < 0 || exponent < 0)) return kUnknown;
    const double size = std::pow(in.size(), exponent);
    const double relative = std::expm1(exponent * in.relative * (exponent < 1 ? 2 : 1));
    const double error = exponent < 1
                             ? std::min(std::pow(in.error, exponent), size * relative)
                             : exponent * std::pow(in.size() + in.error, exponent - 1) * in.error;
    return rounded({in.low < 0 ? -size : 0, size, error, relative}, exponent + 2);
  }

  Interval tanh(const Interval& in) const {
    return rounded({-1, 1, in.error}, 4 * kFunctionRoundings);
  }

  Interval normalize(const Interval& in) const {
    if (narrow_) return kUnknown;  // short rows would underflow
    return rounded({-1, 1, 3 * in.relative, 3 * in.relative}, 6);
  }

  Interval add(const Interval& a, const Interval& b) const {
    return rounded(
        {a.low + b.low, a.high + b.high, a.error + b.error, std::max(a.relative, b.relative)}, 1);
  }

  Interval multiply(const Interval& a, const Interval& b) const {
    const double size = a.size() * b.size();
    const double error = a.error * (b.size() + b.error) + a.size() * b.error;
    const double relative = a.relative + b.relative * (1 + a.relative);
    return rounded({std::min(a.low, b.low) < 0 ? -size : 0, size, error, relative}, 1);
  }

 private:
  bool is_product(Index m) const { return frames_[m].measure.kind == Measure::Kind::product; }
  bool is_harmonic(Index m) const { return frames_[m].measure.kind == Measure::Kind::harmonic; }
  double terms(Index m) const { return std::max(left_[m].terms, right_[m].terms); }

  // s(x, x) is always summed in float64.
  double distance_error(Index m, double left, double right) const {
    const double between = is_product(m) ? std::sqrt(left) * std::sqrt(right) : left + right;
    return 2 * rounding_of(terms(m), unit_) * between + terms(m) * underflow_ +
           (kDistanceRoundings * unit_ + rounding_of(terms(m))) * (left + right);
  }

  Interval rounded(Interval value, double roundings) const {
    const double share = rounding_of(roundings, unit_);
    value.error += share * (value.size() + value.error) + underflow_;
    value.relative += share * (1 + value.relative);
    return value.size() + value.error < (narrow_ ? 1e30 : kInfinity) ? value : kUnknown;
  }

  const std::vector<Frame>& frames_;
  Extents left_;
  Extents right_;
  bool narrow_;
  double unit_;
  double underflow_;
  double least_exponent_;
};

}  // namespace

template <class T>
void include_point(const KernelPlan& plan, const Points<T>& points, Index point,
                   std::span<Extent> extents) {
  for (Index m = 0; m < std::ssize(extents); ++m) {
    const Frame& frame = plan.frames()[m];
    if (frame.measure.external()) continue;
    const Encoded<T>& encoded = points.measures[m];
    const Index first = frame.dense ? point * frame.width : encoded.starts[point];
    const Index terms = frame.dense ? frame.width : encoded.starts[point + 1] - first;
    double size = encoded.self[point];
    if (frame.measure.kind != Measure::Kind::product) {
      const T* values = encoded.values.data() + first;
      size = std::transform_reduce(values, values + terms, 0.0, std::plus{},
                                   [](double x) { return std::abs(x); });
      if (frame.dense && frame.width < frame.columns) size += size + std::abs(encoded.self[point]);
    }
    extents[m].include({size, static_cast<double>(terms)});
  }
}

ValueBound bound_values(const KernelPlan& plan, Extents left, Extents right, Precision precision,
                        double least_exponent) {
  ErrorAlgebra algebra(plan, left, right, precision, least_exponent);
  std::vector<Interval> stack(plan.stack_depth());
  const Interval value = plan.expression().evaluate(algebra, stack.data());
  if (!(value.size() + value.error < kInfinity)) return {kInfinity, kInfinity};
  return {value.size() + value.error, value.error};
}

template void include_point(const KernelPlan&, const Points<float>&, Index, std::span<Extent>);
template void include_point(const KernelPlan&, const Points<double>&, Index, std::span<Extent>);

}  // namespace svmcore
