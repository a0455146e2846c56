// Iterative refinement of the dual point.
//
// Computed from f, beta has f's rounding errors times the curvature, which large features magnify
// again in X'beta. The beta that a Newton step predicts, beta - L'' X step, is free of them: the
// duality gap that it leaves is the Newton decrement. Each round takes its residual from the latest
// certificate, whose sums are exact once that matters, and keeps beta in twice the precision.

#include "linear/lattice.hpp"
#include "linear/problem.hpp"

namespace svmcore::linear {
namespace {

constexpr int kMostRounds = 8;

}  // namespace

bool accepts_refined(Run& run, Iterate point, Doubles sums, Doubles curvature,
                     const NewtonStep& newton_step) {
  const Problem& problem = run.problem;
  Vector step;
  Vector change;
  for (int round = 0; round < kMostRounds; ++round) {
    const double before = run.certificate.gap;
    newton_step(point.w, round == 0 ? sums : run.certificate.sums, step);
    if (!std::isfinite(dot(step, step))) break;
    add_scaled(step, 1, point.w);
    problem.design.multiply(step, change, run.team);
    problem.curve(curvature, change, run.team);
    point.low.resize(change.size(), 0.0);
    for (Index at = 0; at < std::ssize(change); ++at) {
      const DoubleDouble moved = DoubleDouble(point.beta[at], point.low[at]) - change[at];
      point.beta[at] = moved.high;
      point.low[at] = moved.low;
    }
    problem.loss.clip(point.beta, point.low);
    if (run.options.dual_answer) {
      if (round > 0 && run.certificate.exact) round_together(problem, point, run.team);
      point.low.clear();
    }
    if (run.accepts(point)) return true;
    if (!(run.certificate.gap < before / 2) && !(round < 2 && run.certificate.exact)) break;
    point.beta = run.certificate.point.beta;
    point.low = run.certificate.point.low;
  }
  return false;
}

}  // namespace svmcore::linear
