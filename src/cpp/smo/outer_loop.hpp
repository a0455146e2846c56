#pragma once

#include "base/monitor.hpp"
#include "base/team.hpp"
#include "smo/working_sets.hpp"

namespace svmcore {

struct SolverOptions {
  double tol = 1e-3;
  Index max_iter = -1;          // negative: only the built-in limit
  double deadline = kInfinity;  // on the monitor's clock
  bool shrinking = true;
  bool may_use_float64 = true;
  bool audit = true;  // false for helper fits, whose gap is promised to nobody
  TileLimits tiles;
};

struct Solved {
  std::vector<double> values;
  std::vector<double> kernel_sums;  // empty if the deadline broke off their computation
  Extremes extremes;
  Extremes proved;  // the same with each row moved by its error, if the last step was audited
  Report report;    // its objectives are left to the formulation
};

// Two-level decomposition: pick the worst violators, solve their tile, update all gradients.
// `start` must be feasible, and `rows` must hold its gradient.
Solved solve(const Problem& problem, std::vector<double> start, Rows& rows,
             const SolverOptions& options, Monitor& monitor, Team& team);

}  // namespace svmcore
