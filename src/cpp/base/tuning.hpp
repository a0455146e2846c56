#pragma once

// The kernel solver's heuristic numbers. They steer how fast a fit goes, and never whether its
// answer is right; the one exception is AuditTuning's sampling of float32 sums.

#include "base/types.hpp"

namespace svmcore {

// Errors and distances are in units of the tolerance.
struct AuditTuning {
  // A sum that is known this well is left as it is: it fits in the outer loop's headroom.
  double harmless_error = 0.01;
  // A float64 sum that is known less well than this is summed precisely. Below it, a few more steps
  // cost less.
  double widest_error = 0.125;
  // What a float64 sum may skip.
  double negligible = 1e-5;
  // Rows this near to violating are recomputed. They are the ones that later steps will touch.
  double band = 4;
  // Other rows that are recomputed to find how large the errors of float32 are.
  Index sample = 16;
  // So are the rows with this share of all coefficients' sizes, which dominate the objective's error.
  double heavy_share = 1.0 / 256;
  // An unchecked float32 sum is taken to be off by at most this many times the worst error found.
  double error_multiple = 16;
};

struct Tuning {
  AuditTuning audit;
};
inline constexpr Tuning kTuning;

}  // namespace svmcore
