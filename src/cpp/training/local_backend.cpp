#include "training/local_backend.hpp"

#include "base/tuning.hpp"
#include "smo/local_rows.hpp"

namespace svmcore {
namespace {

constexpr double kConcurrentBytes = 32e6;

}  // namespace

// Subproblems run side by side as far as their copies of the rows stay within about one of the
// data.
Index LocalBackend::concurrent_problems(Index rows) const {
  const auto largest = static_cast<double>(rows);
  const double bytes = largest * (4 * store_.data().plan.elements_per_row() + 150);
  const double affordable = std::max(2.0 * static_cast<double>(store_.size()) / (largest + 1),
                                     kConcurrentBytes / (bytes + 1));
  return static_cast<Index>(affordable) + 1;
}

RunningSums::Options sums_options(const Problem& problem, double tol, Precision precision) {
  // A margin is not known in advance. If it were thinner than this, whole steps would be skipped.
  const double thin_margin = 1e-10 * std::min(problem.totals[0], 1.0);
  const double unit = problem.tolerance_scale * (problem.relative_to_margin ? thin_margin : 1);
  return {.precision = precision,
          .negligible = tol * unit *
                        (precision == Precision::float32 ? kTuning.strategy.negligible_in_float32
                                                         : kTuning.strategy.negligible_in_float64),
          .final_rounding = problem.final_rounding()};
}

Solved LocalBackend::solve_from(SubproblemStart start, const SolverOptions& options,
                                Monitor& monitor, Team& team) {
  const Problem& problem = start.problem;
  if (options.may_use_float64 && store_.is_block_pair(start.members))
    start.precision = Precision::float64;
  RunningSums::Options keeping = sums_options(problem, options.tol, start.precision);
  keeping.deadline = {&monitor, options.deadline};

  // A solution that was divided by its margin is on another scale, and all of it would change.
  if (problem.relative_to_margin) start.known_sums.clear();
  RunningSums sums(store_, start.members, problem.coefficients(start.values),
                   {std::move(start.earlier), std::move(start.known_sums)}, keeping, team);
  LocalRows rows(problem, start.values, sums, team);
  return solve(problem, std::move(start.values), rows, options, monitor, team);
}

}  // namespace svmcore
