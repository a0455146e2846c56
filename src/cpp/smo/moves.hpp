#pragma once

#include "smo/noise.hpp"

namespace svmcore {

// The variables that a round has moved, tile after tile.
struct Moves {
  std::vector<Index> variables;
  std::vector<double> before;
  std::vector<double> after;
  std::vector<double> gradients;  // that their tiles were given

  Index were_free = 0;
  Index are_free = 0;
  Index settled = 0;  // went from one bound to the other
  Noise::Change change;

  Index size() const { return std::ssize(variables); }
};

// Writes the tiles' results into `values`, and says what has changed there.
Moves adopt_results(const Problem& problem, std::span<const WorkingSet> sets,
                    std::span<const InnerResult> results, std::span<double> values, Team& team);

}  // namespace svmcore
