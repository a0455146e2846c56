#include "product/chebyshev_grid.hpp"

#include <array>
#include <cmath>
#include <numbers>

#include "base/double_double.hpp"
#include "base/rounding.hpp"
#include "base/tuning.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

constexpr Index kHighestOrder = 32;

template <class T>
constexpr double kTruncation = std::is_same_v<T, float> ? kTuning.interpolation.truncation_float32
                                                        : kTuning.interpolation.truncation_float64;

// Interpolation at p Chebyshev nodes in [-h, h] is off by at most 2 (h / 2)^p / p! times the
// largest p-th derivative. 2^(-x^2) is the mean of cos(s x Z), where s^2 = 2 ln 2 and Z is standard
// normal, so that derivative is at most s^p E|Z|^p = (4 ln 2)^(p / 2) Gamma((p + 1) / 2) /
// sqrt(pi). This is the largest h at which the error is within `truncation`.
double widest_half_width(Index order, double truncation) {
  const auto p = static_cast<double>(order);
  const double factor =
      2 * std::tgamma((p + 1) / 2) * std::numbers::inv_sqrtpi / std::tgamma(p + 1);
  return std::pow(truncation / factor, 1 / p) / std::sqrt(std::numbers::ln2);
}

// The nodes of one order in [-1, 1]. Their weights are those of the nodes as rounded.
template <class T>
struct Rule {
  std::array<T, kHighestOrder> nodes;
  std::array<T, kHighestOrder> weights;
  double widest;
  double lebesgue;  // no sum of the sizes of Lagrange's basis functions is larger (Rivlin, 1974)
};

template <class T>
Rule<T> make_rule(Index order) {
  const auto p = static_cast<double>(order);
  Rule<T> rule{.widest = widest_half_width(order, kTruncation<T>),
               .lebesgue = 1 + 2 * std::numbers::inv_pi * std::log(p)};
  for (Index i = 0; i < order; ++i) {
    rule.nodes[i] = static_cast<T>(std::cos(std::numbers::pi * (static_cast<double>(i) + 0.5) / p));
  }
  for (Index i = 0; i < order; ++i) {
    DoubleDouble product{1.0};
    for (Index j = 0; j < order; ++j) {
      if (j != i) product = product * exact_sum(rule.nodes[i], -rule.nodes[j]);
    }
    rule.weights[i] = static_cast<T>((DoubleDouble{1.0} / product).high);
  }
  return rule;
}

// Order p is at p - 1.
template <class T>
std::array<Rule<T>, kHighestOrder> make_rules() noexcept {
  std::array<Rule<T>, kHighestOrder> rules{};
  for (Index at = 0; at < kHighestOrder; ++at) rules[at] = make_rule<T>(at + 1);
  return rules;
}

template <class T>
const std::array<Rule<T>, kHighestOrder> kRules = make_rules<T>();

}  // namespace

// The Gaussian is a product of one factor for each axis, none above 1, and so is its interpolant.
// Their truncation errors therefore add up, but for terms of second order.
//
// Rounding errors are magnified by at most the product of the axes' Lebesgue constants. A value at
// a node is rounded in its sum over the sources, and along each axis in the exponential and in its
// argument, which is as large as the box. Each basis function takes two roundings for each node,
// and the polynomial is summed across the grid and then down.
template <class T>
auto ChebyshevGrid<T>::covering(std::span<const T> centre, std::span<const T> half_width)
    -> std::optional<ChebyshevGrid> {
  constexpr double kSummingSources =
      simd::kGridSourceVectors + 8 +
      (sizeof(T) == 4 ? 0 : kMostSources / simd::kGridSourceVectors / 2);
  ChebyshevGrid grid;
  const Index features = grid.grid_.features = std::ssize(centre);
  double lebesgue = 1;
  double roundings = kSummingSources;
  for (Index k = 0; k < features; ++k) {
    const auto rule = std::ranges::lower_bound(kRules<T>, half_width[k], {}, &Rule<T>::widest);
    if (rule == kRules<T>.end()) return std::nullopt;
    const Index order = rule - kRules<T>.begin() + 1;
    grid.grid_.axes[k] = {order, centre[k], half_width[k], rule->nodes.data(),
                          rule->weights.data()};
    (k < features / 2 ? grid.rows_ : grid.columns_) *= order;
    grid.axis_nodes_ += order;
    lebesgue *= rule->lebesgue;
    roundings += 12 + 6 * half_width[k] + 2 * static_cast<double>(order);
  }
  roundings += static_cast<double>(grid.rows_ + grid.columns_);
  grid.error_ = 1.01 * (static_cast<double>(features) * kTruncation<T> +
                        lebesgue * rounding_of(roundings, std::numeric_limits<T>::epsilon() / 2));
  if (grid.error_ > kLargestError) return std::nullopt;
  return grid;
}

template <class T>
double ChebyshevGrid<T>::cost(double sources, double targets) const {
  const InterpolationTuning& tuning = kTuning.interpolation;
  const auto lanes = static_cast<double>(simd::routines<T>().lanes);
  const auto all_nodes = static_cast<double>(nodes());
  const auto axis_nodes = static_cast<double>(axis_nodes_);
  const double products =
      (all_nodes + 2 * static_cast<double>(rows_ + columns_)) /
      (sizeof(T) == 4 ? tuning.products_per_value_float32 : tuning.products_per_value_float64);
  const double blocks = std::ceil(sources / (lanes * simd::kGridSourceVectors));
  return sources * (products + axis_nodes + lanes) + blocks * all_nodes * lanes * tuning.lane_sum +
         targets * (products + axis_nodes * tuning.basis_function + 1) + tuning.setting_up;
}

template class ChebyshevGrid<float>;
template class ChebyshevGrid<double>;

}  // namespace svmcore
