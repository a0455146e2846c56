#include "linear/cholesky.hpp"
#include "linear/problem.hpp"

namespace svmcore::linear {
namespace {

constexpr Index kMostSteps = 10'000;
constexpr int kMostTrials = 100;
constexpr int kPatientTrials = 12;
constexpr double kGraceSeconds = 0.05;

// Coordinate descent wins unless factoring the Hessian costs only a few passes over the data.
bool is_wide(const Problem& problem) {
  const Design& design = problem.design;
  const double pass = design.product_cycles() * static_cast<double>(design.rows());
  return Cholesky::cycles(design.columns()) > std::max(10 * pass, 2e6);
}

}  // namespace

bool Run::accepts(const Iterate& point) {
  if (certificate.gap < best_refused_.gap) best_refused_ = std::move(certificate);
  certificate = {};
  certificate = certify(problem, point, options, arithmetic_, team);
  if (certificate.exact) arithmetic_ = Arithmetic::exact;
  return certificate.gap <= options.tol;
}

bool Run::may_step(double gap, Doubles beta) {
  team.checkpoint();
  if (monitor_.stop_requested()) {
    give_up(Status::stopped);
  } else if (options.max_iter >= 0 && standing.iterations >= options.max_iter) {
    give_up(Status::max_iter);
  } else if (options.max_iter < 0 && standing.iterations >= kMostSteps) {
    give_up(Status::work_limit);
  }
  if (report.status != Status::optimal) return false;
  ++standing.iterations;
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
    } else if (trial >= kPatientTrials && high > 100 * low) {
      // Without curvature, a step on large features can be too long by many powers of ten.
      t = low > 0 ? std::sqrt(low) * std::sqrt(high) : high * 1e-8;
    } else if (!(t > low && t < high) || trial % 4 == 3) {
      const double share = low_slope / (low_slope - high_slope);
      t = low + (high - low) * (share > 0.05 ? std::min(share, 0.7) : 0.05);
    }
  }
  return low;
}

void Run::descend() {
  Iterate& point = standing.point;
  if (standing.method == Method::automatic) {
    const bool has_dual = !point.beta.empty() || point.w.empty();
    standing.method = is_wide(problem) && has_dual ? Method::coordinate : Method::newton;
  }
  if (point.w.empty()) {
    point.w.assign(problem.design.columns() * problem.functions(), 0.0);
    if (problem.has_free_bias()) std::ranges::copy(problem.loss.best_constant(), point.w.begin());
  }
  if (problem.penalty.l1) return descend_by_proximal_newton(*this);
  if (standing.method == Method::coordinate && problem.quadratic() != nullptr) {
    if (descend_by_coordinates(*this)) return;
    standing.method = Method::newton;
    standing.warm = false;
  }
  descend_by_newton(*this);
}

// Certifies where a solver has stopped short, and keeps the best point that it has seen. For one
// function that takes two passes over the data. A softmax takes two for each class, so it gets only
// a short time, after which the bound is that of beta = 0.
void Run::settle() {
  Iterate& point = standing.point;
  if (report.status == Status::max_time || report.status == Status::stopped) {
    arithmetic_ = Arithmetic::plain;
  }
  const bool timed = problem.functions() > 1 && (std::isfinite(objective) || !standing.warm);
  team.set_deadline(timed ? options.deadline * 1.1 + kGraceSeconds : kInfinity);
  try {
    team.checkpoint();
    Iterate last = point;
    last.beta.resize(problem.design.rows() * problem.functions(), 0.0);
    if (accepts(last)) give_up(Status::optimal);
  } catch (const OutOfTime&) {
    if (!std::isfinite(objective)) throw;
    certificate = {.point = {point.w}, .primal = objective, .duality_gap = objective, .gap = 1};
  }
  if (best_refused_.gap < certificate.gap) certificate = std::move(best_refused_);
}

void Run::solve() {
  try {
    descend();
  } catch (const OutOfTime&) {
    give_up(Status::max_time);
  }
  if (report.status != Status::optimal) settle();
  require_finite(certificate.gap);
  report.iterations = standing.iterations;
  report.gap = certificate.gap;
  report.duality_gap = certificate.duality_gap;
  report.dual_objective = certificate.duality_gap - certificate.primal;
}

}  // namespace svmcore::linear
