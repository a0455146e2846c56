#include "linear/quadratic_loss.hpp"

namespace svmcore::linear {
namespace {

// Two rows at a time, which every processor can do. It also keeps branches out of the loops.
using Pair = double __attribute__((vector_size(16)));

Pair both(double value) { return Pair{value, value}; }
Pair least(Pair a, Pair b) { return a < b ? a : b; }
Pair greatest(Pair a, Pair b) { return a > b ? a : b; }
Pair size_of(Pair a) { return greatest(a, -a); }

// Two rows and their coefficients. A residual that is NaN gives a loss that is NaN.
struct TwoRows {
  QuadraticShape shape;
  Pair target;
  Pair cost;
  Pair beta;
  Pair residual;
  Pair ridge = shape.squared ? (cost > Pair{} ? 0.5 / cost : Pair{}) : Pair{};
  Pair size = size_of(beta);
  Pair sign = beta < Pair{} ? both(-1) : both(1);

  Pair slack(Pair at) const {
    return greatest(Pair{}, shape.one_sided ? target * at : size_of(at) - shape.epsilon);
  }
  Pair loss(Pair at) const { return cost * (shape.squared ? slack(at) * slack(at) : slack(at)); }

  // Written as terms that cannot be negative, so that a small gap keeps its digits.
  Pair fenchel_gap(Pair at) const {
    const Pair beyond = slack(at);
    const Pair unmet =
        least(beyond, sign * at) > Pair{} ? Pair{} : beyond + shape.epsilon - sign * at;
    const Pair short_by = (shape.squared ? cost * (2 * beyond) : cost) - size;
    return size * unmet + short_by * (shape.squared ? short_by * ridge / 2 : beyond);
  }

  // As QuadraticLoss::dual_slopes.
  std::pair<Pair, Pair> dual_slopes() const {
    const Pair zero{};
    const Pair tube = both(shape.epsilon);
    const Pair limit = shape.squared ? (cost > zero ? both(kInfinity) : cost) : cost;
    const Pair lower = shape.one_sided ? (target > zero ? zero : -limit) : -limit;
    const Pair upper = shape.one_sided ? (target < zero ? zero : limit) : limit;
    const Pair slope = ridge * beta - residual;
    return {beta < upper ? slope + (beta >= zero ? tube : -tube) : both(kInfinity),
            beta > lower ? slope + (beta > zero ? tube : -tube) : both(-kInfinity)};
  }
};

// What two rows add to an Assessment beyond their loss, and how far their slopes may be off.
struct Terms {
  Pair fenchel_gap{};
  Pair loss_error{};
  Pair error{};
};

// The worst that they can be, if f is off by `off`. The gap is convex in f, so it is worst at an
// end. In |beta| it is a parabola.
inline Terms worst_terms(const TwoRows& two, Pair off, double balancing) {
  const Pair residual = two.residual;
  const Pair error =
      off + 4 * kUnit64 * (size_of(residual) + two.shape.epsilon + two.ridge * two.size);
  const Pair shift = two.size * (balancing + 4 * kUnit64);
  const Pair slope = two.shape.epsilon - two.sign * residual + two.ridge * two.size;
  const Pair nearer = residual - least(greatest(residual, -error), error);
  return {greatest(two.fenchel_gap(residual + error), two.fenchel_gap(residual - error)) +
              shift * (size_of(slope) + error + two.ridge * shift),
          two.loss(residual) - two.loss(nearer), error};
}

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
    const auto curved = (wanted > low) & (wanted < high) & (size_of(residual) >= tube);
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

// measure(rows i and j, i, j) gives their Terms. A last row without a partner comes with a copy of
// itself that has no cost.
template <class Measure>
Assessment QuadraticLoss::assess_pairs(Range rows, const double* f, const double* beta,
                                       Measure measure) const {
  Pair loss{};
  Terms sums;
  Pair lowest = both(kInfinity);
  Pair highest = both(-kInfinity);
  for (Index i = rows.begin; i < rows.end; i += 2) {
    const Index j = std::min(i + 1, rows.end - 1);
    const Pair target{targets_[i], targets_[j]};
    const TwoRows two{.shape = shape_,
                      .target = target,
                      .cost = {costs_[i], j > i ? costs_[j] : 0},
                      .beta = {beta[i], j > i ? beta[j] : 0},
                      .residual = target - Pair{f[i], f[j]}};
    const Terms terms = measure(two, i, j);
    loss += two.loss(two.residual);
    sums.fenchel_gap += terms.fenchel_gap;
    sums.loss_error += terms.loss_error;
    const auto [rising, falling] = two.dual_slopes();
    lowest = least(rising - terms.error, lowest);
    highest = greatest(falling + terms.error, highest);
  }
  return {.loss = loss[0] + loss[1],
          .loss_error = sums.loss_error[0] + sums.loss_error[1],
          .fenchel_gap = sums.fenchel_gap[0] + sums.fenchel_gap[1],
          .lowest = std::min(lowest[0], lowest[1]),
          .highest = std::max(highest[0], highest[1])};
}

Assessment QuadraticLoss::assess(Range rows, const double* f, const double* beta,
                                 const Uncertainty* uncertainty) const {
  if (uncertainty == nullptr) {
    return assess_pairs(rows, f, beta, [](const TwoRows& two, Index, Index) {
      return Terms{two.fenchel_gap(two.residual)};
    });
  }
  return assess_pairs(rows, f, beta, [&](const TwoRows& two, Index i, Index j) {
    const Pair off{uncertainty->values[i], uncertainty->values[j]};
    return worst_terms(two, off, uncertainty->balancing);
  });
}

Assessment QuadraticLoss::assess_without_gap(Range rows, const double* f,
                                             const double* beta) const {
  return assess_pairs(rows, f, beta, [](const TwoRows&, Index, Index) { return Terms{}; });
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
