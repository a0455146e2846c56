#include "linear/cholesky.hpp"
#include "linear/problem.hpp"

namespace svmcore::linear {
namespace {

constexpr Index kMostSteps = 10'000;
constexpr int kMostTrials = 60;

// Coordinate descent wins unless factoring the Hessian costs only a few passes over the data.
bool is_wide(const Problem& problem) {
  const Design& design = problem.design;
  const double pass = design.product_cycles() * static_cast<double>(design.rows());
  return Cholesky::cycles(design.columns()) > std::max(10 * pass, 2e6);
}

}  // namespace

bool Run::accepts(const Iterate& point) {
  certificate = {};
  certificate = certify(problem, point, options, team);
  return certificate.gap <= options.tol;
}

bool Run::may_step(double gap, Doubles beta) {
  team.checkpoint();
  if (monitor_.stop_requested()) {
    give_up(Status::stopped);
  } else if (options.max_iter >= 0 && report.iterations >= options.max_iter) {
    give_up(Status::max_iter);
  } else if (monitor_.seconds() >= options.deadline) {
    give_up(Status::max_time);
  } else if (options.max_iter < 0 && report.iterations >= kMostSteps) {
    give_up(Status::work_limit);
  }
  if (report.status != Status::optimal) return false;
  ++report.iterations;
  if (!(first_gap_ > 0 && std::isfinite(first_gap_))) first_gap_ = gap;
  const double done = std::log(first_gap_ / gap) / std::log(first_gap_ / options.tol);
  const Index support = std::ranges::count_if(beta, [](double value) { return value != 0; });
  monitor_.record_round(done > 0 ? std::min(done, 1.0) : 0, gap, support / problem.functions(), 1);
  return true;
}

// Newton's method on the slope, from t = 1, kept inside a bracket.
double search_line(double first_slope, const std::function<Slope(double)>& slope_at) {
  double low = 0;
  double low_slope = first_slope;
  double high = kInfinity;
  double high_slope = 0;
  double t = 1;
  for (int trial = 0; trial < kMostTrials; ++trial) {
    const Slope here = slope_at(t);
    if (here.first >= 0.1 * first_slope && here.first <= -0.01 * first_slope) return t;
    if (here.first < 0) {
      low = t;
      low_slope = here.first;
    } else {
      high = t;
      high_slope = here.first;
    }
    t -= here.first / here.second;
    if (std::isinf(high)) {
      t = t < 100 * low ? t : 100 * low;
    } else if (!(t > low && t < high) || trial % 4 == 3) {
      const double share = low_slope / (low_slope - high_slope);
      t = low + (high - low) * (share > 0.05 ? std::min(share, 0.7) : 0.05);
    }
  }
  return low;
}

void solve(Run& run, Iterate start, Method method) {
  const Problem& problem = run.problem;
  const bool has_dual = !start.beta.empty();
  const bool warm = !start.w.empty();
  if (!warm) {
    start.w.assign(problem.design.columns() * problem.functions(), 0.0);
    if (problem.has_free_bias()) std::ranges::copy(problem.loss.best_constant(), start.w.begin());
  }
  if (method == Method::automatic) {
    method = is_wide(problem) && (has_dual || !warm) ? Method::coordinate : Method::newton;
  }
  if (problem.penalty.l1) {
    descend_by_proximal_newton(run, start);
  } else if (method == Method::newton || problem.quadratic() == nullptr) {
    descend_by_newton(run, start, warm);
  } else if (!descend_by_coordinates(run, start)) {
    descend_by_newton(run, start, false);
  }
  if (run.report.status != Status::optimal && run.accepts(start)) run.give_up(Status::optimal);
  run.report.gap = run.certificate.gap;
  run.report.duality_gap = run.certificate.duality_gap;
  run.report.dual_objective = run.certificate.duality_gap - run.certificate.primal;
}

}  // namespace svmcore::linear
