// A proximal Newton method with a working set, for smooth losses and the L1 penalty.
//
// Each step takes the columns in use and the worst violators, and minimises the loss's quadratic
// model plus the penalty on them. A line search follows.

#include "linear/cholesky.hpp"
#include "linear/primal_state.hpp"

namespace svmcore::linear {
namespace {

constexpr Index kLargestSet = 1500;
constexpr Index kFewestEntering = 64;
constexpr int kMostRounds = 100;
constexpr int kSweepsPerRound = 5;
constexpr int kMostIdleSteps = 80;
constexpr int kStepsPerRefinement = 8;
constexpr double kDamping = 1e-11;  // keeps the model regular when columns are dependent

// Minimises -pull'(v - w) + 1/2 (v - w)'H(v - w) + sum of weight |v|, from v = w. Coordinate
// descent finds the signs; exact solves for fixed signs get past bad conditioning.
class Lasso {
 public:
  Lasso(Vector lower_triangle, Vector pull, Vector w, Vector weights, TimedTeam& team)
      : size_(std::ssize(w)),
        hessian_(std::move(lower_triangle)),
        pull_(std::move(pull)),
        v_(std::move(w)),
        weights_(std::move(weights)),
        team_(team) {
    for (Index a = 0; a < size_; ++a) {
      for (Index b = 0; b < a; ++b) hessian_[b * size_ + a] = hessian_[a * size_ + b];
      double& diagonal = hessian_[a * size_ + a];
      diagonal = diagonal > 0 ? diagonal * (1 + kDamping) : 1;
    }
  }

  Vector solve(double accuracy) {
    for (int round = 0; round < kMostRounds; ++round) {
      // As many sweeps as an exact solve would cost.
      for (Index sweeps = 0; sweeps < kSweepsPerRound + size_ / 8; ++sweeps) {
        team_.checkpoint();
        if (sweep() <= accuracy) return v_;
      }
      for (int cuts = 0; cuts < 10 && !solve_for_signs();) ++cuts;
    }
    return v_;
  }

 private:
  void move(Index j, double to) {
    if (to == v_[j]) return;
    add_scaled(Doubles(hessian_).subspan(j * size_, size_), v_[j] - to, pull_);
    v_[j] = to;
  }

  double sweep() {
    double worst = 0;
    for (Index j = 0; j < size_; ++j) {
      worst = std::max(worst, l1_violation(pull_[j], v_[j], weights_[j]));
      const double diagonal = hessian_[j * size_ + j];
      const double wanted = diagonal * v_[j] + pull_[j];
      move(j, (wanted - std::clamp(wanted, -weights_[j], weights_[j])) / diagonal);
    }
    return worst;
  }

  // Goes towards the minimum for the present signs. Returns false if one changes on the way.
  bool solve_for_signs() {
    std::vector<Index> used;
    for (Index j = 0; j < size_; ++j) {
      if (v_[j] != 0 || weights_[j] == 0) used.push_back(j);
    }
    const Index count = std::ssize(used);
    Vector system(count * count);
    Vector step(count);
    for (Index a = 0; a < count; ++a) {
      for (Index b = 0; b <= a; ++b) system[a * count + b] = hessian_[used[a] * size_ + used[b]];
      step[a] = pull_[used[a]] - std::copysign(weights_[used[a]], v_[used[a]]);
    }
    Cholesky(std::move(system), count, team_).solve(step);
    double length = 1;
    Index blocker = -1;
    for (Index a = 0; a < count; ++a) {
      const double reach = -v_[used[a]] / step[a];
      if (weights_[used[a]] == 0 || !(reach > 0 && reach < length)) continue;
      length = reach;
      blocker = a;
    }
    for (Index a = 0; a < count; ++a) {
      move(used[a], a == blocker ? 0 : v_[used[a]] + length * step[a]);
    }
    return blocker < 0;
  }

  Index size_;
  Vector hessian_;
  Vector pull_;
  Vector v_;
  Vector weights_;
  TimedTeam& team_;
};

// The bias, the columns in use and the worst violators; if those are too many, the worst of them.
std::vector<Index> choose_columns(Doubles w, Doubles violations) {
  std::vector<Index> chosen;
  std::vector<Index> entering;
  for (Index j = 1; j < std::ssize(w); ++j) {
    if (w[j] != 0) chosen.push_back(j);
    if (w[j] == 0 && violations[j] > 0) entering.push_back(j);
  }
  const auto keep_worst = [&](std::vector<Index>& columns, Index most) {
    if (std::ssize(columns) <= most) return;
    std::ranges::nth_element(columns, columns.begin() + most, std::greater{},
                             [&](Index j) { return std::pair(violations[j], j); });
    columns.resize(most);
  };
  keep_worst(entering, std::max(kFewestEntering, std::ssize(chosen)));
  chosen.insert(chosen.end(), entering.begin(), entering.end());
  keep_worst(chosen, kLargestSet);
  chosen.push_back(0);
  std::ranges::sort(chosen);
  return chosen;
}

// Moves towards `target` on `columns`. The search runs on the chord of the penalty, which lies
// above it; a whole step is preferred, because it leaves exact zeros. Returns the fall that the
// slope promised.
double move_towards(const Problem& problem, Indices columns, Doubles target, Iterate& point,
                    PrimalState& state) {
  Vector step(point.w.size(), 0.0);
  double chord = 0;
  for (Index k = 0; k < std::ssize(columns); ++k) {
    const Index j = columns[k];
    step[j] = target[k] - point.w[j];
    chord += problem.penalty.weight(j) * (std::abs(target[k]) - std::abs(point.w[j]));
  }
  const double slope = chord - dot(state.sums, step);
  if (!(slope < 0)) return 0;
  state.aim(step);
  state.advance(step, search_line(slope, [&](double t) {
                  Slope total = state.loss_slope(t);
                  total.first += chord;
                  if (t == 1 && total.first < -0.05 * slope) total.first = 0;
                  return total;
                }));
  return -slope;
}

// Refines the point by Newton steps on the columns in use, whose signs stay.
bool accepts_prediction(Run& run, const Iterate& point, const PrimalState& state) {
  const Problem& problem = run.problem;
  std::vector<Index> used = index_range(0, std::ssize(point.w));
  std::erase_if(used, [&](Index j) { return point.w[j] == 0 && problem.penalty.weight(j) > 0; });
  const Index count = std::ssize(used);
  if (count == 0 || count > kLargestSet) return false;
  Vector hessian(count * count, 0.0);
  problem.design.add_gram(state.curvature, used, hessian, run.team);
  const Cholesky factor(std::move(hessian), count, run.team);
  return accepts_refined(run, point, state.sums, state.curvature,
                         [&](Doubles w, Doubles sums, Vector& step) {
                           Vector pull = take(sums, used);
                           for (Index k = 0; k < count; ++k) {
                             pull[k] -= std::copysign(problem.penalty.weight(used[k]), w[used[k]]);
                           }
                           factor.solve(pull);
                           step.assign(w.size(), 0.0);
                           for (Index k = 0; k < count; ++k) step[used[k]] = pull[k];
                         });
}

}  // namespace

void descend_by_proximal_newton(Run& run) {
  const Problem& problem = run.problem;
  Iterate& point = run.standing.point;
  PrimalState state(problem, point, run.team);
  state.refresh();
  Vector violations(point.w.size());
  // On the caller's columns, the sum of beta counts as many times as their centres are large.
  double offset = 1;
  for (const double centre : problem.design.centres()) offset = std::max(offset, std::abs(centre));
  const double tol = run.options.tol;
  double least = kInfinity;
  double gain = kInfinity;
  for (int idle_steps = 0;;) {
    for (Index j = 0; j < std::ssize(violations); ++j) {
      const double weight = problem.penalty.weight(j);
      violations[j] =
          l1_violation(state.sums[j], point.w[j], weight) / (weight > 0 ? weight : 1 / offset);
    }
    const double worst = std::max(std::ranges::max(violations), 0.0);
    require_finite(worst);
    if (worst <= tol) {
      if (run.accepts(point)) return;
      state.refresh();
    }
    idle_steps = worst < least ? 0 : idle_steps + 1;
    least = std::min(least, worst);
    // Steps that gain nothing leave a violation that only the rounding of w and f keeps up.
    if (idle_steps % kStepsPerRefinement == 2 &&
        gain <= std::max(tol * tol, kUnit64) *
                    problem.assess_without_gap(state.values, point.beta, run.team).loss &&
        accepts_prediction(run, point, state)) {
      return;
    }
    if (idle_steps > kMostIdleSteps) return run.give_up(Status::rounding);
    if (!run.may_step(worst, point.beta)) return;

    const std::vector<Index> columns = choose_columns(point.w, violations);
    Vector hessian(columns.size() * columns.size(), 0.0);
    problem.design.add_gram(state.curvature, columns, hessian, run.team);
    Vector weights(columns.size(), 1.0);
    weights[0] = problem.penalty.bias_weight;
    Lasso model(std::move(hessian), take(state.sums, columns), take(point.w, columns),
                std::move(weights), run.team);
    const double accuracy = std::max(0.03 * std::min(worst, 1.0), 0.1 * tol);
    gain = move_towards(problem, columns, model.solve(accuracy), point, state);
  }
}

}  // namespace svmcore::linear
