// Newton's method with a line search, for the squared penalty.
//
// A loss with kinks is solved as a sequence of smoothed ones (see QuadraticLoss), each only as far
// as it is worth: a semismooth Newton augmented Lagrangian method. Only the rows within the width
// of a kink have curvature, so the Hessian soon costs next to nothing.

#include <utility>

#include "linear/newton_system.hpp"
#include "linear/primal_state.hpp"

namespace svmcore::linear {
namespace {

constexpr double kRoundingLevel = 1e-17;  // of a step's gain, relative to the objective
constexpr int kMostIdleSteps = 30;
constexpr Index kStepsPerReview = 100;
constexpr double kNoiseLevel = 1e-12;  // of the gain between two reviews
constexpr double kLeastShift = 1e-11;
constexpr double kLeastWidth = 1e-10;
constexpr int kMostRefusals = 30;
constexpr double kWarmWidth = 0.01;
constexpr double kLooseAccuracy = 0.1;
constexpr double kKinkedAccuracy = 0.05;
constexpr double kFinalAccuracy = 1e-4;

// The easier one smoothed problem was, the sharper the next may be.
double narrowing_after(int steps) {
  if (steps <= 3) return 0.2;
  return steps <= 8 ? 0.4 : 0.7;
}

class Newton {
 public:
  Newton(Run& run, Iterate& point)
      : run_(run),
        problem_(run.problem),
        point_(point),
        state_(problem_, point, run.team),
        system_(problem_, run.team) {}

  void solve_smooth() {
    state_.refresh();
    measure_objective();
    double first_gap = 0;
    for (double wanted = run_.options.tol;;) {
      // The objective only falls, so an old one will do until the end is near.
      if (mismatch() <= 30 * wanted || gain_ > objective_ / 2) measure_objective();
      double gap = mismatch();
      if (gap <= wanted) {
        if (run_.accepts(point_)) return;
        wanted = gap * std::min(0.5, run_.options.tol / run_.certificate.gap);
        state_.refresh();
        gap = mismatch();
      }
      first_gap = std::max(first_gap, gap);
      const double forcing = std::max(std::sqrt(gap / first_gap), 0.3 * wanted / gap);
      if (!step(gap, forcing < kLooseAccuracy ? forcing : kLooseAccuracy)) return;
      const bool fine = gain_ < run_.options.tol * run_.options.tol * objective_ / 100;
      if (fine && accepts_prediction()) return;
    }
  }

  void solve_kinked() {
    QuadraticLoss& loss = *problem_.quadratic();
    const double tol = run_.options.tol;
    const double allowed = run_.options.dual_answer ? tol / 2 : tol * loss.scale();
    double& width = run_.standing.width;
    if (width == 0) width = loss.scale() * (run_.standing.warm ? kWarmWidth : 1);
    loss.smooth(width, point_.beta);
    state_.refresh();
    double violation = measure_objective();
    for (int refusals = 0;;) {
      int steps = 0;
      const double accuracy = refusals > 0 ? kFinalAccuracy : kKinkedAccuracy;
      for (; steps == 0 || !settled(loss); ++steps) {
        if (!step(violation / loss.scale(), accuracy)) return;
      }
      violation = measure_objective();
      if (violation <= allowed) {
        if (run_.accepts(point_)) return;
        state_.refresh();
        if (accepts_prediction() || accepts_wider_margin(loss)) return;
        if (++refusals > kMostRefusals) return run_.give_up(Status::rounding);
        // Far inside its box, beta needs a wide kink to move f by more than its rounding.
        if (loss.one_sided()) {
          width = std::max(width, std::min(kLeastShift * loss.total_cost() / objective_, 1e300));
        }
      }
      // Narrow kinks magnify errors in beta. Past the tolerance they narrow only if beta is sound.
      const bool sharpen = violation > allowed || (violation > width / 100 && mismatch() < 0.01);
      if (sharpen) width = std::max(width * narrowing_after(steps), kLeastWidth * loss.scale());
      loss.smooth(width, point_.beta);
      state_.derive();
    }
  }

 private:
  // Returns the worst violation of a row, for a loss with kinks.
  double measure_objective() {
    const Assessment rows = problem_.assess_without_gap(state_.values, point_.beta, run_.team);
    objective_ = problem_.penalty_product(point_.w, point_.w) / 2 + rows.loss;
    require_finite(objective_);
    run_.objective = objective_;
    return std::max({rows.highest, -rows.lowest, 0.0});
  }

  void measure_gradient() {
    problem_.penalty_gradient(point_.w, gradient_);
    add_scaled(state_.sums, -1, gradient_);
  }

  // An estimate of the certificate's gap, from the gradient.
  double mismatch() {
    measure_gradient();
    const Doubles bias = Doubles(gradient_).first(problem_.functions());
    const Doubles rest = Doubles(gradient_).subspan(problem_.functions());
    const double weight =
        problem_.has_free_bias() ? system_.bias_curvature() : problem_.penalty.bias_weight;
    const double gap = (dot(rest, rest) + dot(bias, bias) / (weight > 0 ? weight : 1)) / 2;
    return gap > 0 ? std::sqrt(gap / objective_) : 0;
  }

  // Whether another step would gain little beside what moving the multipliers will change.
  bool settled(const QuadraticLoss& loss) {
    const double movement =
        sum_over(problem_.design.rows(), loss.rows_per_cut(), run_.team,
                 [&](Range rows) { return loss.movement(rows, point_.beta.data()); });
    measure_gradient();
    return std::min(gain_, dot(gradient_, gradient_)) <= 0.3 * movement ||
           gain_ <= 1e-14 * objective_ || idle_steps_ > 0;
  }

  bool accepts_prediction() {
    return accepts_refined(run_, point_, state_.sums, state_.curvature,
                           [&](Doubles w, Doubles sums, Vector& step) {
                             problem_.penalty_gradient(w, gradient_);
                             add_scaled(sums, -1, gradient_);
                             system_.solve(state_.curvature, gradient_, kFinalAccuracy, step);
                           });
  }

  // With a huge C, the rounding of rows that lie on the margin costs more than all else. A slightly
  // longer w takes them clear of it.
  bool accepts_wider_margin(const QuadraticLoss& loss) {
    if (!loss.one_sided() || run_.options.dual_answer || !run_.certificate.exact) return false;
    Iterate longer = run_.certificate.point;
    for (double& value : longer.w) value *= 1 + run_.options.tol / 8;
    return run_.accepts(longer);
  }

  // Returns false if the run is over.
  bool step(double gap, double accuracy) {
    if (!run_.may_step(gap, point_.beta)) return false;
    measure_gradient();
    system_.solve(state_.curvature, gradient_, accuracy, step_);
    const double slope = dot(gradient_, step_);
    require_finite(slope);
    double length = 0;
    if (slope < 0) {
      state_.aim(step_);
      const double start = problem_.penalty_product(point_.w, step_);
      const double bend = problem_.penalty_product(step_, step_);
      length = search_line(slope, [&](double t) {
        Slope total = state_.loss_slope(t);
        total += {start + t * bend, bend};
        return total;
      });
      state_.advance(step_, length);
    }
    gain_ = -slope * std::max(length, 1.0);
    idle_steps_ = -slope * length > kRoundingLevel * objective_ ? 0 : idle_steps_ + 1;
    if (!is_stuck(-slope * length)) return true;
    if (!accepts_prediction()) run_.give_up(Status::rounding);
    return false;
  }

  // On large features, noise in the gradient passes for a small gain in every step.
  bool is_stuck(double fall) {
    recent_fall_ += fall;
    if (++steps_ % kStepsPerReview != 0) return idle_steps_ > kMostIdleSteps;
    return std::exchange(recent_fall_, 0) <= kNoiseLevel * objective_;
  }

  Run& run_;
  const Problem& problem_;
  Iterate& point_;
  PrimalState state_;
  NewtonSystem system_;
  Vector gradient_;
  Vector step_;
  double objective_ = 0;
  double gain_ = 0;  // twice the fall that the last step promised
  double recent_fall_ = 0;
  Index steps_ = 0;
  int idle_steps_ = 0;
};

}  // namespace

void descend_by_newton(Run& run) {
  Newton newton(run, run.standing.point);
  if (run.problem.has_kinks()) {
    newton.solve_kinked();
  } else {
    newton.solve_smooth();
  }
}

}  // namespace svmcore::linear
