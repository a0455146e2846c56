// Newton's method with a line search, for the squared penalty.
//
// A loss with kinks is solved as a sequence of smoothed ones (see QuadraticLoss), each only as far
// as it is worth: a semismooth Newton augmented Lagrangian method. Only the rows within the width
// of a kink have curvature, so the Hessian soon costs next to nothing.

#include "linear/newton_system.hpp"
#include "linear/primal_state.hpp"

namespace svmcore::linear {
namespace {

constexpr int kPatience = 8;  // steps at the level of rounding errors, before giving up
constexpr double kRoundingLevel = 1e-17;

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
      double gap = mismatch();
      if (gap <= 30 * wanted) gap = (measure_objective(), mismatch());
      if (gap <= wanted) {
        if (run_.accepts(point_)) return;
        wanted = gap * std::min(0.5, run_.options.tol / run_.certificate.gap);
        state_.refresh();
        gap = mismatch();
      }
      first_gap = std::max(first_gap, gap);
      const double forcing = std::min(KNOB("ETA", 0.1), std::sqrt(gap / first_gap));
      if (!step(gap, std::max(forcing, std::min(0.1, 0.3 * wanted / gap)))) return;
    }
  }

  void solve_kinked(bool warm) {
    QuadraticLoss& loss = *problem_.quadratic();
    const double tol = run_.options.tol;
    const double allowed = run_.options.dual_answer ? tol / 2 : tol * loss.scale();
    double width = loss.scale() * (warm ? KNOB("WW", 0.01) : KNOB("W0", 1));
    loss.smooth(width, point_.beta);
    state_.refresh();
    double violation = measure_objective();
    if (warm) fit_multipliers();
    for (;;) {
      int steps = 0;
      do {
        if (!step(violation / loss.scale(), KNOB("KACC", 0.05))) return;
        ++steps;
      } while (!settled(loss));
      violation = measure_objective();
      if (KNOB("TRACE", 0) > 0)
        printf("width %g steps %d viol %g mism %g P %.10g\n", width, steps, violation, mismatch(),
               objective_);
      if (violation <= allowed) {
        if (run_.accepts(point_)) return;
        state_.refresh();
        if (!step(run_.certificate.gap, 1e-3)) return;
        if (run_.accepts(point_)) return;
        if (++refusals_ > 2 * kPatience) return run_.give_up(Status::rounding);
      } else {
        width *= steps <= KNOB("EASY", 3)   ? KNOB("FAST", 0.2)
                 : steps <= KNOB("HARD", 8) ? KNOB("MID", 0.4)
                                            : KNOB("SLOW", 0.7);
        width = std::max(width, allowed / 4);
      }
      loss.smooth(width, point_.beta);
      state_.derive();
    }
  }

 private:
  void fit_multipliers() {}

  // Returns the worst violation of a row, for a loss with kinks.
  double measure_objective() {
    const Assessment rows = state_.assess();
    objective_ = problem_.penalty_product(point_.w, point_.w) / 2 + rows.loss;
    require(std::isfinite(objective_),
            "the objective overflows float64: scale X and y, or lower C");
    return std::max({rows.highest, -rows.lowest, 0.0});
  }

  void measure_gradient() {
    problem_.penalty_gradient(point_.w, gradient_);
    add_scaled(state_.sums, -1, gradient_);
  }

  // An estimate of the certificate's gap, from the gradient.
  double mismatch() {
    measure_gradient();
    const Doubles all(gradient_);
    const Doubles bias = all.first(problem_.functions());
    const Doubles rest = all.subspan(problem_.functions());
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
    return std::min(gain_, dot(gradient_, gradient_)) <= KNOB("SET", 0.3) * movement ||
           gain_ <= 1e-14 * objective_;
  }

  bool step(double gap, double accuracy) {
    if (!run_.may_step(gap, point_.beta)) return false;
    measure_gradient();
    system_.solve(state_.curvature, gradient_, accuracy, step_);
    const double slope = dot(gradient_, step_);
    require(std::isfinite(slope), "the objective overflows float64: scale X and y, or lower C");
    double length = 0;
    int trials = 0;
    if (slope < 0) {
      state_.aim(step_);
      const double start = problem_.penalty_product(point_.w, step_);
      const double bend = problem_.penalty_product(step_, step_);
      length = search_line(slope, [&](double t) {
        ++trials;
        Slope total = state_.loss_slope(t);
        total += {start + t * bend, bend};
        return total;
      });
      state_.advance(step_, length);
    }
    gain_ = -slope * std::max(length, 1.0);
    if (KNOB("TRACE", 0) > 1)
      printf("  gap %g gain %g t %g trials %d curved %ld\n", gap, gain_, length, trials,
             std::ranges::count_if(state_.curvature, [](double h) { return h != 0; }));
    idle_steps_ = -slope * length > kRoundingLevel * objective_ ? 0 : idle_steps_ + 1;
    if (idle_steps_ > (problem_.has_kinks() ? 5 : 1) * kPatience) run_.give_up(Status::rounding);
    return run_.report.status == Status::optimal;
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
  int idle_steps_ = 0;
  int refusals_ = 0;
};

}  // namespace

void descend_by_newton(Run& run, Iterate& point, bool warm) {
  Newton newton(run, point);
  if (run.problem.has_kinks()) {
    newton.solve_kinked(warm);
  } else {
    newton.solve_smooth();
  }
}

}  // namespace svmcore::linear
