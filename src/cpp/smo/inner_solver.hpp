#pragma once

#include "base/team.hpp"
#include "product/product.hpp"
#include "smo/problem.hpp"

namespace svmcore {

struct WorkingSet {
  std::vector<Index> variables;
  std::vector<double> gradients;
};

// The sizes in a solved tile that rounding errors grow with.
struct TileScales {
  double largest_kernel_value = 0;
  double typical_kernel_value = 0;  // on the diagonal, averaged by the variables' sizes
  // Among the free variables: by how much rounding one, or the parts of its gradient, moves that.
  double finest_resolution = 0;
  double coarsest_resolution = 0;
  Index finest_variable = -1;
};

struct InnerResult {
  std::vector<double> values;
  Index steps = 0;
  TileScales scales;
};

struct InnerLimits {
  double gap = 0;
  Index steps = 0;
  Deadline deadline;
};

// About what one step costs on a tile of this size.
inline double cycles_per_step(Index size, Precision precision) {
  return 150 + static_cast<double>(size) * (precision == Precision::float32 ? 1 : 2);
}

// Second-order SMO on one tile, until it reaches one of the limits. It adds D to the tile.
//
// Each step takes the variable i that most wants to rise, and the partner j whose fall lowers the
// objective most (Fan, Chen and Lin, 2005), and moves them by (g_j - g_i) / (Q_ii + Q_jj - 2 Q_ij)
// or to the nearest bound.
InnerResult solve_tile(const Problem& problem, Doubles values, const WorkingSet& set,
                       const Extremes& extremes, Tile& tile, const InnerLimits& limits, Team& team);

}  // namespace svmcore
