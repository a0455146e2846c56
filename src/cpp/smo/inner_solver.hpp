#pragma once

#include "base/team.hpp"
#include "product/product.hpp"
#include "smo/problem.hpp"

namespace svmcore {

struct WorkingSet {
  std::vector<Index> variables;
  std::vector<double> gradients;
};

struct InnerResult {
  std::vector<double> values;
  Index steps = 0;
  double largest_kernel_value = 0;
};

// Second-order SMO on one tile, until its gap is at most `target` or `most_steps` are made.
// It adds D to the tile.
//
// Each step takes the variable i that most wants to rise, and the partner j whose fall lowers the
// objective most (Fan, Chen and Lin, 2005), and moves them by (g_j - g_i) / (Q_ii + Q_jj - 2 Q_ij)
// or to the nearest bound.
InnerResult solve_tile(const Problem& problem, Doubles values, const WorkingSet& set,
                       const Extremes& extremes, Tile& tile, double target, Index most_steps,
                       Team& team);

}  // namespace svmcore
