#include "linear/quadratic_loss.hpp"

namespace svmcore::linear {
namespace {

// Two rows at a time, which every processor can do. It also keeps branches out of the loops.
using Pair = double __attribute__((vector_size(16)));

Pair both(double value) { return Pair{value, value}; }
Pair least(Pair a, Pair b) { return a < b ? a : b; }
Pair greatest(Pair a, Pair b) { return a > b ? a : b; }

}  // namespace

QuadraticLoss::QuadraticLoss(QuadraticShape shape, Vector targets, Doubles costs)
    : shape_(shape),
      targets_(std::move(targets)),
      costs_(costs),
      total_cost_(std::reduce(costs.begin(), costs.end())) {
  // Measured from one of them, equal targets have exactly their own mean.
  const double origin = targets_[std::ranges::max_element(costs) - costs.begin()];
  for (Index i = 0; i < std::ssize(costs); ++i) constant_ += costs[i] * (targets_[i] - origin);
  constant_ = origin + constant_ / total_cost_;
  if (shape.one_sided) return;
  double spread = 0;
  for (Index i = 0; i < std::ssize(costs); ++i) {
    spread += costs[i] * std::abs(targets_[i] - constant_);
  }
  if (spread > 0 || origin != 0) scale_ = spread > 0 ? spread / total_cost_ : std::abs(origin);
}

void QuadraticLoss::smooth(double width, Doubles beta) {
  gain_ = 1 / width;
  anchors_.assign(beta.begin(), beta.end());
  anchors_.resize(targets_.size(), 0.0);
  aims_.resize(targets_.size());
  for (Index i = 0; i < std::ssize(aims_); ++i) {
    aims_[i] = targets_[i] + (costs_[i] > 0 ? width * (anchors_[i] / costs_[i]) : 0);
  }
}

double QuadraticLoss::movement(Range rows, const double* beta) const {
  double sum = 0;
  for (Index i = rows.begin; i < rows.end; ++i) {
    const double change = beta[i] - anchors_[i];
    sum += change / std::max(costs_[i], 1e-300) * change;
  }
  return sum / gain_;
}

// Calls use(i, j, beta, curvature) for pairs of rows whose values are value(i, j). A last row
// without a partner comes with itself.
template <class Value, class Use>
void QuadraticLoss::for_each_derivative(Range rows, Value value, Use use) const {
  const double* aims = aims_.empty() ? targets_.data() : aims_.data();
  const double* targets = targets_.data();
  const double* costs = costs_.data();
  const Pair zero{};
  const Pair gain = both(gain_);
  const Pair tube = both(shape_.epsilon);
  const Pair cap = both(shape_.squared ? kInfinity : 1);
  const Pair other_side = shape_.one_sided ? zero : cap;
  const auto visit = [&](Index i, Index j) {
    const Pair residual = Pair{aims[i], aims[j]} - value(i, j);
    const Pair wanted = gain * (residual - least(greatest(residual, -tube), tube));
    const auto positive = Pair{targets[i], targets[j]} > zero;
    const Pair low = -(positive ? other_side : cap);
    const Pair high = positive ? cap : other_side;
    const auto curved = (wanted > low) & (wanted < high) & (greatest(residual, -residual) >= tube);
    const Pair cost{costs[i], costs[j]};
    use(i, j, cost * least(greatest(wanted, low), high), curved ? cost * gain : zero);
  };
  Index i = rows.begin;
  for (; i + 1 < rows.end; i += 2) visit(i, i + 1);
  if (i < rows.end) visit(i, i);
}

void QuadraticLoss::derive(Range rows, const double* f, double* beta, double* curvature) const {
  for_each_derivative(
      rows, [=](Index i, Index j) { return Pair{f[i], f[j]}; },
      [=](Index i, Index j, Pair betas, Pair curvatures) {
        beta[i] = betas[0];
        beta[j] = betas[1];
        curvature[i] = curvatures[0];
        curvature[j] = curvatures[1];
      });
}

Slope QuadraticLoss::along(Range rows, const double* f, const double* z, double t) const {
  Pair first{};
  Pair second{};
  for_each_derivative(
      rows, [=](Index i, Index j) { return Pair{f[i], f[j]} + t * Pair{z[i], z[j]}; },
      [&first, &second, z](Index i, Index j, Pair betas, Pair curvatures) {
        const Pair step{z[i], i == j ? 0 : z[j]};
        first -= betas * step;
        second += curvatures * step * step;
      });
  return {first[0] + first[1], second[0] + second[1]};
}

inline double QuadraticLoss::slack_at(Index i, double residual) const {
  return shape_.one_sided ? std::max(targets_[i] * residual, 0.0) : std::abs(beyond_tube(residual));
}

inline double QuadraticLoss::loss_at(Index i, double residual) const {
  const double slack = slack_at(i, residual);
  return costs_[i] * (shape_.squared ? slack * slack : slack);
}

// Written as terms that cannot be negative, so that a small gap keeps its digits.
inline double QuadraticLoss::fenchel_gap_at(Index i, double residual, double beta) const {
  const double slack = slack_at(i, residual);
  const double size = std::abs(beta);
  const double unmet = slack + shape_.epsilon - std::copysign(1.0, beta) * residual;
  const double short_by = costs_[i] * (shape_.squared ? 2 * slack : 1) - size;
  // No processor could predict a branch here.
  const auto met = static_cast<double>(std::min(slack, std::copysign(1.0, beta) * residual) > 0);
  return size * ((1 - met) * unmet) + short_by * (shape_.squared ? short_by * ridge(i) / 2 : slack);
}

Assessment QuadraticLoss::assess(Range rows, const double* f, const double* beta,
                                 const Uncertainty* uncertainty) const {
  Assessment sums;
  for (Index i = rows.begin; i < rows.end; ++i) {
    const double residual = targets_[i] - f[i];
    const double loss = loss_at(i, residual);
    sums.loss += loss;
    double error = 0;
    if (uncertainty == nullptr) {
      sums.fenchel_gap += fenchel_gap_at(i, residual, beta[i]);
    } else {
      // The gap is convex in f, so it is worst at an end. In |beta| it is a parabola.
      const double size = std::abs(beta[i]);
      error = uncertainty->values[i] +
              4 * kUnit64 * (std::abs(residual) + shape_.epsilon + ridge(i) * size);
      const double shift = size * (uncertainty->balancing + 4 * kUnit64);
      const double slope =
          shape_.epsilon - std::copysign(1.0, beta[i]) * residual + ridge(i) * size;
      sums.fenchel_gap += std::max(fenchel_gap_at(i, residual - error, beta[i]),
                                   fenchel_gap_at(i, residual + error, beta[i])) +
                          shift * (std::abs(slope) + error + ridge(i) * shift);
      sums.loss_error +=
          loss -
          loss_at(i, residual - std::copysign(std::min(error, std::abs(residual)), residual));
    }
    const Slopes slopes = dual_slopes(i, f[i], beta[i]);
    sums.lowest = std::min(sums.lowest, slopes.rising - error);
    sums.highest = std::max(sums.highest, slopes.falling + error);
  }
  return sums;
}

void QuadraticLoss::clip(Vector& beta, Vector& low) const {
  for (Index i = 0; i < std::ssize(beta); ++i) clip_between(lower(i), upper(i), beta[i], low[i]);
}

// Each free coefficient takes what its last place allows, and the finest of them takes the rest.
void QuadraticLoss::cancel_sum(Vector& beta) const {
  CompensatedSum sum;
  for (const double value : beta) sum.add(value);
  for (Index i = 0; i < std::ssize(beta); ++i) {
    const double excess = sum.value().high;
    if (excess == 0) return;
    if (room(i, beta[i]) <= 2 * std::abs(excess)) continue;
    sum.add(-beta[i]);
    beta[i] -= excess;
    sum.add(beta[i]);
  }
}

void QuadraticLoss::balance(Vector& beta, TimedTeam& /*team*/) const {
  balance_within(beta, [&](Index i) { return limit(i); });
}

}  // namespace svmcore::linear
