#pragma once

#include "base/monitor.hpp"
#include "linear/design.hpp"
#include "linear/quadratic_loss.hpp"

namespace svmcore::linear {

// R(w) = 1/2 sum of weight[j] w[j]^2, or the sum of weight[j] |w[j]|. Only the bias has a weight
// other than 1; that of a free bias is 0.
struct Penalty {
  bool l1 = false;
  double bias_weight = 0;

  double weight(Index column) const { return column == 0 ? bias_weight : 1; }
};

// How far `pull` lies outside the subdifferential of weight |w|; negative if it is well inside.
inline double l1_violation(double pull, double w, double weight) {
  return w == 0 ? std::abs(pull) - weight : std::abs(pull - std::copysign(weight, w));
}

// Every linear fit:   minimise R(w) + L(X w).
//
// Its dual has one coefficient for each row and function. At the optimum beta = -L'(X w), and
// X' beta is a subgradient of R: for the squared penalty, w = X' beta and, with a free bias,
// sum beta = 0.
struct Problem {
  const Design& design;
  Loss& loss;
  Penalty penalty;

  bool has_free_bias() const { return penalty.bias_weight == 0; }
  Index functions() const { return loss.functions(); }
  // Null unless the dual is a quadratic in a box.
  QuadraticLoss* quadratic() const { return dynamic_cast<QuadraticLoss*>(&loss); }
  bool has_kinks() const { return quadratic() != nullptr && quadratic()->has_kinks(); }

  Assessment assess(Doubles values, Doubles beta, TimedTeam& team,
                    const Uncertainty* uncertainty = nullptr) const {
    return sum_over(design.rows(), loss.rows_per_cut(), team, [&](Range rows) {
      return loss.assess(rows, values.data(), beta.data(), uncertainty);
    });
  }
  Assessment assess_without_gap(Doubles values, Doubles beta, TimedTeam& team) const {
    return sum_over(design.rows(), loss.rows_per_cut(), team, [&](Range rows) {
      return loss.assess_without_gap(rows, values.data(), beta.data());
    });
  }
  // values = L'' values.
  void curve(Doubles curvature, Vector& values, TimedTeam& team) const {
    team.split(design.rows(), static_cast<double>(functions()), 1, [&](Index begin, Index end) {
      loss.curve({begin, end}, curvature.data(), values.data());
    });
  }

  // A softmax ignores what its functions have in common, so the optimum has none of it. Beside
  // large features the penalty's curvature is lost in rounding, and could not see to that.
  void drop_common_part(Vector& w) const {
    const Index count = functions();
    for (auto first = w.begin(); count > 1 && first != w.end(); first += count) {
      const double mean = std::reduce(first, first + count) / static_cast<double>(count);
      for (double& value : std::span(first, count)) value -= mean;
    }
  }

  // The squared penalty's left' R'' right, and out += R'' w.
  double penalty_product(Doubles left, Doubles right) const {
    const Index first = functions();
    return dot(left.subspan(first), right.subspan(first)) +
           penalty.bias_weight * dot(left.first(first), right.first(first));
  }
  void penalty_gradient(Doubles w, Vector& out) const {
    out.assign(w.begin(), w.end());
    for (Index k = 0; k < functions(); ++k) out[k] *= penalty.bias_weight;
  }
};

inline void require_finite(double value) {
  require(std::isfinite(value), "the objective overflows float64: scale X and y, or lower C");
}

struct Options {
  double tol = 1e-4;
  Index max_iter = -1;
  double deadline = kInfinity;  // on the monitor's clock
  // The answer is beta, not w, and its gap is that of the most violating pair, as in SMO.
  bool dual_answer = false;
};

// A point. `beta` is empty if only w is known.
struct Iterate {
  Vector w;
  Vector beta;
  Vector low;  // beta's further digits, if it has any
};

// A feasible pair of primal and dual points, computed afresh, and how far from optimal they are.
struct Certificate {
  Iterate point;
  Vector values;  // X w
  Vector sums;    // X'beta
  double primal = 0;
  double duality_gap = 0;
  double gap = kInfinity;  // what `tol` bounds; see certificate.cpp
  bool exact = false;      // whether the products took twice the precision
};

// Every choice gives a true bound. Exact products give a tighter one, at about 20 times the cost.
enum class Arithmetic : std::uint8_t { plain, as_needed, exact };

Certificate certify(const Problem& problem, Iterate point, const Options& options,
                    Arithmetic arithmetic, TimedTeam& team);

enum class Method : std::uint8_t { automatic, coordinate, newton };

// Where the solving of one problem stands: all that it needs to go on after running out of time.
struct Standing {
  Iterate point;  // empty at a cold start
  Method method = Method::automatic;
  bool warm = false;  // whether Newton's method starts near the optimum
  double width = 0;   // of its kinks, once it has begun
  Index iterations = 0;
};

// What the solvers of one problem share: its limits, its progress, and its latest certificate.
class Run {
 public:
  Run(const Problem& solved, const Options& wanted, Standing& reached, Monitor& monitor,
      TimedTeam& threads)
      : problem(solved), options(wanted), standing(reached), team(threads), monitor_(monitor) {}

  // Picks a solver and runs it from the standing. The result is in `certificate` and `report`.
  // Throws OutOfTime only if nothing has been gained.
  void solve();

  // Certifies the point, and says whether it is optimal.
  bool accepts(const Iterate& point);
  // Counts one step, unless a limit forbids it. `gap` is an estimate, for the observer.
  bool may_step(double gap, Doubles beta);
  void give_up(Status status) { report.status = status; }

  const Problem& problem;
  const Options& options;
  Standing& standing;
  TimedTeam& team;
  Certificate certificate;
  Report report;
  double objective = kInfinity;  // the latest that a solver has measured

 private:
  void descend();
  void settle();

  Monitor& monitor_;
  Certificate best_refused_;
  Arithmetic arithmetic_ = Arithmetic::as_needed;
  double first_gap_ = 0;
};

// The step length t that nearly minimises a convex function, given its derivatives at any t and its
// slope at 0.
double search_line(double first_slope, const std::function<Slope(double)>& slope_at);

// Gives the Newton step from w, where X'beta is `sums`.
using NewtonStep = std::function<void(Doubles w, Doubles sums, Vector& step)>;
// Whether the run accepts a point that refinement makes of this one.
bool accepts_refined(Run& run, Iterate point, Doubles sums, Doubles curvature,
                     const NewtonStep& newton_step);

// Each solver moves the standing's point until the run accepts it, a status is set, or OutOfTime is
// thrown. Coordinate descent returns false instead if it proves too slow, and leaves a point for
// Newton's method to go on from.
bool descend_by_coordinates(Run& run);
void descend_by_newton(Run& run);
void descend_by_proximal_newton(Run& run);

}  // namespace svmcore::linear
