#pragma once

#include "smo/outer_loop.hpp"

namespace svmcore {

// One function's problem, and the point from which to solve it.
struct SubproblemStart {
  const Problem& problem;
  const std::vector<Index>& members;  // the member on each row of the problem
  std::vector<double> values;         // feasible
  // Earlier coefficients c by row, and K c. The sums are empty where they are not known.
  std::vector<double> earlier;
  std::vector<double> known_sums;
  Precision precision;
  Index function = 0;  // of the scheme
};

// Where the members of a training set are kept: in this process, on a device or on a cluster.
// The members of a class are adjacent; class c begins at class_starts()[c].
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual const std::vector<Index>& class_starts() const = 0;
  Index size() const { return class_starts().back(); }

  // Whether float32 holds the kernel's values with digits to spare, and whether at all.
  virtual bool suits_float32() const = 0;
  virtual bool fits_float32() const = 0;

  // Sorts a rising list of members into the order in which a problem should have its rows.
  virtual void arrange(std::vector<Index>& /*members*/) const {}

  // How many problems of this many rows may be solved side by side.
  virtual Index concurrent_problems(Index /*rows*/) const { return 1; }

  // Pairs (a, b) with the same a and the same band of b are best solved in a row, on one thread.
  // -1 if there are no bands.
  virtual Index band_of(Index /*index*/) const { return -1; }

  // Runs the outer loop on this backend's implementation of Rows.
  virtual Solved solve_from(SubproblemStart start, const SolverOptions& options, Monitor& monitor,
                            Team& team) = 0;
};

}  // namespace svmcore
