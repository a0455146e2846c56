// The measure of optimality. For any w and any feasible beta, the duality gap
//
//   [L(f) + L*(-beta) + beta'f] + [R(w) + R*(X'beta) - w'X'beta],   with f = X w,
//
// bounds how far the objective lies above its minimum. The gap that `tol` bounds is:
//
//   smooth losses  sqrt(duality gap / objective), which shrinks like the relative error of w;
//   kinked losses  the largest of: the same of the second bracket; the first over the objective;
//                  and the worst violation of a row's condition, in units of the targets' spread;
//   L1 penalty     the worst violation of a column's condition, in units of the penalty's slope;
//   dual answers   that of the most violating pair of rows, with w = X'beta.

#include "linear/problem.hpp"

namespace svmcore::linear {
namespace {

double relative_root(double part, double whole) { return part <= 0 ? 0 : std::sqrt(part / whole); }

// Takes w from beta, and the bias from the middle of the most violating pair.
void certify_dual(const Problem& problem, Vector sums, Certificate& made, Team& team) {
  Vector& w = made.point.w;
  const double bias = w[0];
  w = std::move(sums);
  w[0] = bias;
  problem.design.multiply(w, made.values, team);
  const Assessment before = problem.assess(made.values, made.point.beta, team);
  made.gap = std::max(before.highest - before.lowest, 0.0);
  const double level = before.highest / 2 + before.lowest / 2;
  if (std::isfinite(level)) {
    w[0] -= level;
    for (double& value : made.values) value -= level;
  }
  const Assessment after = problem.assess(made.values, made.point.beta, team);
  made.primal = problem.penalty_product(w, w) / 2 + after.loss;
  made.duality_gap = after.fenchel_gap;
}

void certify_l1(const Problem& problem, Doubles sums, double imbalance, Certificate& made,
                Team& team) {
  const Vector& w = made.point.w;
  double penalty = 0;
  double excess = 1;
  made.gap = imbalance;
  for (Index j = problem.has_free_bias() ? 1 : 0; j < std::ssize(w); ++j) {
    const double slope = sums[j] / problem.penalty.weight(j);
    penalty += problem.penalty.weight(j) * std::abs(w[j]);
    excess = std::max(excess, std::abs(slope));
    made.gap = std::max(made.gap, l1_violation(slope, w[j], 1));
  }
  for (double& value : made.point.beta) value /= excess;
  const Assessment rows = problem.assess(made.values, made.point.beta, team);
  made.primal = penalty + rows.loss;
  made.duality_gap = rows.fenchel_gap + std::max(penalty - dot(w, sums) / excess, 0.0);
}

void certify_l2(const Problem& problem, Doubles sums, Certificate& made, Team& team) {
  const Vector& w = made.point.w;
  const Index functions = problem.functions();
  double mismatch = 0;
  for (Index at = problem.has_free_bias() ? functions : 0; at < std::ssize(w); ++at) {
    const double weight = at < functions ? problem.penalty.bias_weight : 1;
    const double residual = weight * w[at] - sums[at];
    mismatch += residual * residual / (2 * weight);
  }
  const Assessment rows = problem.assess(made.values, made.point.beta, team);
  made.primal = problem.penalty_product(w, w) / 2 + rows.loss;
  made.duality_gap = rows.fenchel_gap + mismatch;
  made.gap = relative_root(made.duality_gap, made.primal);
  if (!problem.has_kinks()) return;
  const double violation = std::max(rows.highest, -rows.lowest) / problem.quadratic()->scale();
  const double beyond_rounding = rows.fenchel_gap - problem.quadratic()->rounding_level();
  const double share = beyond_rounding > 0 ? beyond_rounding / made.primal : 0;
  made.gap = std::min(made.gap, std::max({violation, share, relative_root(mismatch, made.primal)}));
}

}  // namespace

Certificate certify(const Problem& problem, Iterate point, const Options& options, Team& team) {
  Certificate made{.point = std::move(point)};
  Vector& beta = made.point.beta;
  const double excess = problem.has_free_bias() ? std::reduce(beta.begin(), beta.end()) : 0;
  if (problem.has_free_bias()) problem.loss.balance(beta, team);
  Vector sums(made.point.w.size(), 0.0);
  problem.design.add_transposed(beta, sums, team);
  if (options.dual_answer) {
    certify_dual(problem, std::move(sums), made, team);
  } else {
    problem.design.multiply(made.point.w, made.values, team);
    if (problem.penalty.l1) {
      certify_l1(problem, sums, std::abs(excess), made, team);
    } else {
      certify_l2(problem, sums, made, team);
    }
  }
  require_finite(made.primal + made.duality_gap);
  return made;
}

}  // namespace svmcore::linear
