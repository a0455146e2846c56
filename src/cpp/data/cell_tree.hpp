#pragma once

#include "base/team.hpp"
#include "data/matrix.hpp"

namespace svmcore {

// One cut of space. A row x goes right if (direction·x, fingerprint(x)) >= (threshold, tie_key).
// The fingerprint shares out rows that the direction cannot tell apart, as sparse ones often are.
// Model files rely on this rule.
struct Cut {
  std::vector<Index> columns;  // of the direction's entries, rising
  std::vector<double> direction;
  double threshold = 0;
  std::uint64_t tie_key = 0;
  Index left = 0;  // a later cut, or -1 - cell
  Index right = 0;
};

// A row in a cell or near it. Its distance from the cell is negative if it lies inside.
struct Visit {
  Index row;
  Index cell;
  double distance;
};

// Sends each row to one of cuts.size() + 1 cells.
struct CellTree {
  std::vector<Cut> cuts;        // the first is the root
  std::vector<Index> features;  // if any, rising, and all other columns count as zero
  bool by_angle = false;        // whether each row counts as its unit vector

  // Throws unless the cuts make a tree that reads rows of this width.
  void check(Index columns) const;
  std::vector<Index> route(const Matrix& matrix, Team& team) const;
  // Each row's own cell, and every other cell that it is nearer to than that cell's reach.
  std::vector<Visit> spread(const Matrix& matrix, Doubles reaches) const;
};

// A hash of each row's values in these columns, or in all. It is the same for dense and sparse
// rows.
std::vector<std::uint64_t> fingerprints(const Matrix& matrix, Indices features);

// Positions in the list of rows that was divided.
struct CellRows {
  std::vector<Index> own;     // those that the tree sends here, rising
  std::vector<Index> guests;  // the nearest of the others
};

struct Division {
  CellTree tree;
  std::vector<CellRows> cells;
  std::vector<double> reaches;  // by cell: the distance of its farthest guest
  bool out_of_time = false;
};

struct DivisionRequest {
  Index cell_size = 0;
  Indices features;
  bool by_angle = false;
  Doubles scales;  // if any, distances are measured after each column is multiplied by its own
  double seconds = kInfinity;  // if they do not suffice, the cells are fewer and larger
  // If the rows are those of a cell and its guests, their distances from it, as in a Visit.
  Doubles distances;
};

// Divides `rows` into cells of equal size, at most about `cell_size`, each with some guests. Equal
// rows stay together. The first rows of any region serve as its sample, so their order should be
// random. The result does not depend on the team.
Division divide_into_cells(const Matrix& matrix, Indices rows, const DivisionRequest& request,
                           Team& team);

}  // namespace svmcore
