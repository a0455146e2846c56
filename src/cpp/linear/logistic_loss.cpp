#include "linear/logistic_loss.hpp"

#include <array>

#include "linear/cholesky.hpp"

namespace svmcore::linear {
namespace {

constexpr Index kBatch = 256;
constexpr double kLargestLogit = 600;
constexpr double kLeastProbability = 1e-300;

// `values` has room up to the next multiple of the padding.
void exponentiate(double* values, Index count) {
  const simd::Routines<double>& routines = simd::routines<double>();
  routines.exp(values, 1, {1, ceil_div(count, routines.lanes), 0}, values);
}

// One outcome's share of the divergence of p + difference from p. It is never negative.
double divergence(double p, double difference) {
  p = std::max(p, kLeastProbability);
  const double excess = difference / p;
  if (std::abs(excess) < 1e-4) return p * excess * excess * (0.5 - excess / 6);
  return excess > -1 ? (p + difference) * std::log1p(excess) - difference : p;
}

// It is convex, so it is worst at an end. Being homogeneous, it turns an error in p into one in
// the difference.
double worst_divergence(double p, double difference, double error) {
  if (error == 0) return divergence(p, difference);
  return std::max(divergence(p, difference - error), divergence(p, difference + error));
}

// The relative error of a computed probability and of a claimed one, together, if the logits are
// off by `error` and no larger than `size`.
double probability_error(double error, double size, Index classes) {
  const double logit = 2 * error + 4 * kUnit64 * (size + static_cast<double>(classes) + 8);
  return logit < 1 ? 2 * logit : std::expm1(std::min(logit, kLargestLogit));
}

double logistic_loss(double margin, double wrong, double right) {
  return std::max(-margin, 0.0) - std::log1p(-std::min(wrong, right));
}

// `behind` is how far the label's logit lies below the top one, and `sum` is that of `softmax`.
double softmax_loss(double wrong, double sum, double behind) {
  return wrong < 0.5 ? -std::log1p(-wrong) : std::log(sum) + behind;
}

// 1 - p[k], with its digits even if p[k] is nearly 1.
double complement(const double* p, Index classes, Index k) {
  if (p[k] < 0.999) return 1 - p[k];
  return std::accumulate(p, p + k, 0.0) + std::accumulate(p + k + 1, p + classes, 0.0);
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
      odds[k] = std::min(-targets_[first + k] * value(first + k), kLargestLogit);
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

Assessment LogisticLoss::assess(Range rows, const double* f, const double* beta,
                                const Uncertainty* uncertainty) const {
  Assessment sums;
  for_each_derivative(
      rows, [&](Index i) { return f[i]; },
      [&](Index i, double wrong, double right) {
        if (costs_[i] == 0) return;
        const double loss = logistic_loss(targets_[i] * f[i], wrong, right);
        const double claimed = std::abs(beta[i]) / costs_[i];
        double relative = 0;
        if (uncertainty != nullptr) {
          relative =
              probability_error(uncertainty->values[i], std::abs(f[i]), 2) + uncertainty->balancing;
          sums.loss_error += costs_[i] * wrong * (1 + relative) * uncertainty->values[i];
        }
        const double error = 2 * relative * std::max(claimed, wrong);
        const double gap = worst_divergence(wrong, claimed - wrong, error) +
                           worst_divergence(right, wrong - claimed, error);
        sums.loss += costs_[i] * loss;
        sums.fenchel_gap +=
            costs_[i] *
            ((1 + relative) * gap + (1 - claimed + error) * std::max(loss - kLargestLogit, 0.0));
      });
  return sums;
}

Assessment LogisticLoss::assess_without_gap(Range rows, const double* f,
                                            const double* /*beta*/) const {
  Assessment sums;
  for_each_derivative(
      rows, [&](Index i) { return f[i]; },
      [&](Index i, double wrong, double right) {
        if (costs_[i] != 0)
          sums.loss += costs_[i] * logistic_loss(targets_[i] * f[i], wrong, right);
      });
  return sums;
}

void LogisticLoss::clip(Vector& beta, Vector& low) const {
  for (Index i = 0; i < std::ssize(beta); ++i) {
    const double end = targets_[i] * costs_[i];
    clip_between(std::min(end, 0.0), std::max(end, 0.0), beta[i], low[i]);
  }
}

void LogisticLoss::balance(Vector& beta, TimedTeam& /*team*/) const {
  balance_within(beta, [&](Index i) { return costs_[i]; });
}

Vector SoftmaxLoss::class_totals() const {
  Vector totals(classes_, 0.0);
  for (Index i = 0; i < std::ssize(costs_); ++i) totals[labels_[i]] += costs_[i];
  return totals;
}

Vector SoftmaxLoss::best_constant() const {
  Vector totals = class_totals();
  for (double& total : totals) total = std::log(std::max(total, kLeastProbability));
  const double mean = std::reduce(totals.begin(), totals.end()) / static_cast<double>(classes_);
  for (double& total : totals) total -= mean;
  return totals;
}

double SoftmaxLoss::loss_of_constant(Vector logits) const {
  const double top = std::ranges::max(logits);
  double sum = 0;
  for (const double logit : logits) sum += std::exp(logit - top);
  for (double& logit : logits) logit = std::log(sum) + (top - logit);
  return dot(class_totals(), logits);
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

Assessment SoftmaxLoss::assess(Range rows, const double* f, const double* beta,
                               const Uncertainty* uncertainty) const {
  Vector p(round_up(classes_, simd::kPadding));
  Assessment sums;
  for (Index i = rows.begin; i < rows.end; ++i) {
    if (costs_[i] == 0) continue;
    const Doubles logits(f + i * classes_, classes_);
    std::ranges::copy(logits, p.begin());
    const auto [sum, top] = softmax(p, classes_);
    const double spread = top - std::ranges::min(logits);
    const double off = uncertainty != nullptr ? uncertainty->values[i] : 0;
    const double relative = uncertainty != nullptr ? probability_error(off, spread, classes_) : 0;
    // The label's terms come from the others, since 1 - p would lose small ones.
    double wrong = 0;
    double claimed = 0;
    double gap = 0;
    for (Index k = 0; k < classes_; ++k) {
      if (k == labels_[i]) continue;
      const double q = -beta[i * classes_ + k] / costs_[i];
      gap += worst_divergence(p[k], q - p[k], 2 * relative * std::max(q, p[k])) +
             q * std::max(top - logits[k] - kLargestLogit, 0.0);
      wrong += p[k];
      claimed += q;
    }
    const double loss = softmax_loss(wrong, sum, top - logits[labels_[i]]);
    const double error = 2 * relative * std::max(claimed, wrong);
    gap += worst_divergence(p[labels_[i]], wrong - claimed, error) +
           std::max(1 - claimed + error, 0.0) * std::max(loss - kLargestLogit, 0.0);
    if (uncertainty != nullptr) {
      // No probabilities diverge from p by more than the loss of the least likely class.
      gap += uncertainty->balancing * (std::log(static_cast<double>(classes_)) + spread + 2 * off);
    }
    sums.loss += costs_[i] * loss;
    sums.loss_error += costs_[i] * 2 * wrong * (1 + relative) * off;
    sums.fenchel_gap += costs_[i] * (1 + relative) * gap;
  }
  return sums;
}

Assessment SoftmaxLoss::assess_without_gap(Range rows, const double* f,
                                           const double* /*beta*/) const {
  Vector p(round_up(classes_, simd::kPadding));
  Assessment sums;
  for (Index i = rows.begin; i < rows.end; ++i) {
    if (costs_[i] == 0) continue;
    const double* logits = f + i * classes_;
    std::copy_n(logits, classes_, p.begin());
    const auto [sum, top] = softmax(p, classes_);
    const double wrong = complement(p.data(), classes_, labels_[i]);
    sums.loss += costs_[i] * softmax_loss(wrong, sum, top - logits[labels_[i]]);
  }
  return sums;
}

void SoftmaxLoss::clip(Vector& beta, Vector& low) const {
  for (Index i = 0; i < std::ssize(costs_); ++i) {
    const Range row{i * classes_, (i + 1) * classes_};
    const Index label = row.begin + labels_[i];
    const auto settle_label = [&] {
      DoubleDouble sum;
      for (Index at = row.begin; at < row.end; ++at) {
        if (at == label) continue;
        clip_between(-costs_[i], 0, beta[at], low[at]);
        sum = sum - DoubleDouble(beta[at], low[at]);
      }
      beta[label] = sum.high;
      low[label] = sum.low;
    };
    settle_label();
    if (costs_[i] == 0 || beta[label] < costs_[i]) continue;
    const double factor = costs_[i] / beta[label] * (1 - 8 * kUnit64);
    for (Index at = row.begin; at < row.end; ++at) beta[at] *= factor;
    settle_label();
  }
}

// Rows can claim any probabilities, so each class can pass on up to its total cost to any other.
double SoftmaxLoss::balancing_share(double imbalance, double /*sum_of_sizes*/) const {
  return std::min(imbalance / std::ranges::min(class_totals()), 1.0);
}

// The probabilities follow, to first order, the shift of the biases that cancels the sums. Where
// that would make one negative, the only coefficients known to be feasible are zero.
void SoftmaxLoss::balance(Vector& beta, TimedTeam& team) const {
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
      hessian[k * classes_ + k] += costs_[i] * p[k] * complement(p.data(), classes_, k);
    }
    if (i % rows_per_cut() == 0) team.checkpoint();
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
    // Measured from the label's step, nothing cancels where its probability is nearly 1.
    const double own = step[labels_[i]];
    for (Index k = 0; k < classes_; ++k) step[k] -= own;
    const double mean = dot(p, step, classes_);
    for (Index k = 0; k < classes_; ++k) step[k] = costs_[i] * p[k] * (step[k] - mean);
  }
}

Vector SoftmaxLoss::curvature_between(Doubles curvature, Index first, Index second) const {
  Vector entries(costs_.size());
  for (Index i = 0; i < std::ssize(costs_); ++i) {
    const double* p = &curvature[i * classes_];
    entries[i] =
        costs_[i] * p[first] * (first == second ? complement(p, classes_, first) : -p[second]);
  }
  return entries;
}

}  // namespace svmcore::linear
