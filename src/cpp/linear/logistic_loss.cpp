#include "linear/logistic_loss.hpp"

#include <array>

#include "linear/cholesky.hpp"

namespace svmcore::linear {
namespace {

constexpr Index kBatch = 256;
constexpr double kLeastProbability = 1e-300;

// `values` has room up to the next multiple of the padding.
void exponentiate(double* values, Index count) {
  const simd::Routines<double>& routines = simd::routines<double>();
  routines.exp(values, 1, {1, ceil_div(count, routines.lanes), 0}, values);
}

// One outcome's share of the divergence of q from p. It is never negative.
double divergence(double q, double p) {
  p = std::max(p, kLeastProbability);
  const double excess = (q - p) / p;
  if (std::abs(excess) < 1e-4) return p * excess * excess * (0.5 - excess / 6);
  return q > 0 ? q * std::log(q / p) - (q - p) : p;
}

// Turns `classes` values into probabilities, and returns the logarithm's argument and shift.
std::pair<double, double> softmax(Vector& values, Index classes) {
  const double top = *std::max_element(values.begin(), values.begin() + classes);
  for (Index k = 0; k < classes; ++k) values[k] -= top;
  std::fill(values.begin() + classes, values.end(), 0.0);
  exponentiate(values.data(), classes);
  const double sum = std::accumulate(values.begin(), values.begin() + classes, 0.0);
  for (Index k = 0; k < classes; ++k) values[k] *= 1 / sum;
  return {sum, top};
}

}  // namespace

Vector LogisticLoss::best_constant() const {
  std::array<double, 2> totals{};
  for (Index i = 0; i < std::ssize(costs_); ++i) totals[targets_[i] > 0 ? 1 : 0] += costs_[i];
  return {totals[0] > 0 && totals[1] > 0 ? std::log(totals[1]) - std::log(totals[0]) : 0};
}

// Calls use(i, the probability of the wrong class, that of the right one).
template <class Value, class Use>
void LogisticLoss::for_each_derivative(Range rows, Value value, Use use) const {
  std::array<double, kBatch> odds{};
  for (Index first = rows.begin; first < rows.end; first += kBatch) {
    const Index count = std::min(kBatch, rows.end - first);
    for (Index k = 0; k < count; ++k) {
      odds[k] = std::min(-targets_[first + k] * value(first + k), 600.0);
    }
    exponentiate(odds.data(), count);
    for (Index k = 0; k < count; ++k) {
      const double right = 1 / (1 + odds[k]);
      use(first + k, odds[k] * right, right);
    }
  }
}

void LogisticLoss::derive(Range rows, const double* f, double* beta, double* curvature) const {
  for_each_derivative(
      rows, [&](Index i) { return f[i]; },
      [&](Index i, double wrong, double right) {
        beta[i] = costs_[i] * targets_[i] * std::min(wrong, 1.0);
        curvature[i] = costs_[i] * wrong * right;
      });
}

Slope LogisticLoss::along(Range rows, const double* f, const double* z, double t) const {
  Slope slope;
  for_each_derivative(
      rows, [&](Index i) { return f[i] + t * z[i]; },
      [&](Index i, double wrong, double right) {
        const double pull = costs_[i] * wrong * z[i];
        slope += {-pull * targets_[i], pull * right * z[i]};
      });
  return slope;
}

Assessment LogisticLoss::assess(Range rows, const double* f, const double* beta) const {
  Assessment sums;
  for_each_derivative(
      rows, [&](Index i) { return f[i]; },
      [&](Index i, double wrong, double right) {
        if (costs_[i] == 0) return;
        const double loss =
            std::max(-targets_[i] * f[i], 0.0) - std::log1p(-std::min(wrong, right));
        const double claimed = std::abs(beta[i]) / costs_[i];
        sums.loss += costs_[i] * loss;
        sums.fenchel_gap +=
            costs_[i] * (divergence(claimed, wrong) + divergence(1 - claimed, right));
      });
  return sums;
}

void LogisticLoss::balance(Vector& beta, Team& /*team*/) const {
  balance_within(beta, [&](Index i) { return costs_[i]; });
}

Vector SoftmaxLoss::best_constant() const {
  Vector totals(classes_, 0.0);
  for (Index i = 0; i < std::ssize(costs_); ++i) totals[labels_[i]] += costs_[i];
  for (double& total : totals) total = std::log(std::max(total, kLeastProbability));
  const double mean = std::reduce(totals.begin(), totals.end()) / static_cast<double>(classes_);
  for (double& total : totals) total -= mean;
  return totals;
}

void SoftmaxLoss::read_probabilities(Index i, const double* beta, double* p) const {
  for (Index k = 0; k < classes_; ++k) p[k] = -beta[i * classes_ + k] / costs_[i];
  p[labels_[i]] = std::max(p[labels_[i]] + 1, 0.0);
}

// The label's coefficient comes from the others, since 1 - p would lose a small one.
void SoftmaxLoss::write_coefficients(Index i, const double* p, double* beta) const {
  double* own = beta + i * classes_;
  for (Index k = 0; k < classes_; ++k) own[k] = -costs_[i] * p[k];
  own[labels_[i]] = 0;
  own[labels_[i]] = -std::accumulate(own, own + classes_, 0.0);
}

void SoftmaxLoss::derive(Range rows, const double* f, double* beta, double* curvature) const {
  Vector p(round_up(classes_, simd::kPadding));
  for (Index i = rows.begin; i < rows.end; ++i) {
    std::copy_n(f + i * classes_, classes_, p.begin());
    softmax(p, classes_);
    std::copy_n(p.begin(), classes_, curvature + i * classes_);
    write_coefficients(i, p.data(), beta);
  }
}

Slope SoftmaxLoss::along(Range rows, const double* f, const double* z, double t) const {
  Vector p(round_up(classes_, simd::kPadding));
  Slope slope;
  for (Index i = rows.begin; i < rows.end; ++i) {
    const double* step = z + i * classes_;
    for (Index k = 0; k < classes_; ++k) p[k] = f[i * classes_ + k] + t * step[k];
    softmax(p, classes_);
    double mean = 0;
    double square = 0;
    for (Index k = 0; k < classes_; ++k) {
      const double lead = step[k] - step[labels_[i]];
      mean += p[k] * lead;
      square += p[k] * lead * lead;
    }
    slope += {costs_[i] * mean, costs_[i] * std::max(square - mean * mean, 0.0)};
  }
  return slope;
}

Assessment SoftmaxLoss::assess(Range rows, const double* f, const double* beta) const {
  Vector p(round_up(classes_, simd::kPadding));
  Vector claimed(classes_);
  Assessment sums;
  for (Index i = rows.begin; i < rows.end; ++i) {
    if (costs_[i] == 0) continue;
    std::copy_n(f + i * classes_, classes_, p.begin());
    const auto [sum, top] = softmax(p, classes_);
    sums.loss += costs_[i] * (std::log(sum) + (top - f[i * classes_ + labels_[i]]));
    read_probabilities(i, beta, claimed.data());
    for (Index k = 0; k < classes_; ++k)
      sums.fenchel_gap += costs_[i] * divergence(claimed[k], p[k]);
  }
  return sums;
}

// The probabilities follow, to first order, the shift of the biases that cancels the sums. Where
// that would make one negative, the only coefficients known to be feasible are zero.
void SoftmaxLoss::balance(Vector& beta, Team& team) const {
  Vector shift(classes_, 0.0);
  Vector hessian(classes_ * classes_, 0.0);
  Vector p(classes_);
  const auto add_line = simd::routines<double>().add_scaled;
  for (Index i = 0; i < std::ssize(costs_); ++i) {
    if (costs_[i] == 0) continue;
    read_probabilities(i, beta.data(), p.data());
    for (Index k = 0; k < classes_; ++k) {
      shift[k] += beta[i * classes_ + k];
      add_line(p.data(), -costs_[i] * p[k], k, &hessian[k * classes_]);
      hessian[k * classes_ + k] += costs_[i] * p[k] * (1 - p[k]);
    }
    if (i % 256 == 0) team.checkpoint();
  }
  hessian.back() *= 2;  // a common shift changes nothing, so the last one is held at zero
  Cholesky(std::move(hessian), classes_, team).solve(shift);
  if (!(std::ranges::max(shift) - std::ranges::min(shift) < 1)) {
    std::ranges::fill(beta, 0.0);
    return;
  }
  for (Index i = 0; i < std::ssize(costs_); ++i) {
    if (costs_[i] == 0) continue;
    read_probabilities(i, beta.data(), p.data());
    const double mean = dot(p, shift);
    for (Index k = 0; k < classes_; ++k) p[k] *= 1 + shift[k] - mean;
    write_coefficients(i, p.data(), beta.data());
  }
}

void SoftmaxLoss::curve(Range rows, const double* curvature, double* z) const {
  for (Index i = rows.begin; i < rows.end; ++i) {
    const double* p = curvature + i * classes_;
    double* step = z + i * classes_;
    const double mean = dot(p, step, classes_);
    for (Index k = 0; k < classes_; ++k) step[k] = costs_[i] * p[k] * (step[k] - mean);
  }
}

Vector SoftmaxLoss::curvature_between(Doubles curvature, Index first, Index second) const {
  Vector entries(costs_.size());
  for (Index i = 0; i < std::ssize(costs_); ++i) {
    const double* p = &curvature[i * classes_];
    entries[i] = costs_[i] * p[first] * ((first == second ? 1 : 0) - p[second]);
  }
  return entries;
}

}  // namespace svmcore::linear
