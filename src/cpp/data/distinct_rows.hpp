#pragma once

#include "base/team.hpp"
#include "data/matrix.hpp"

namespace svmcore {

struct DistinctRows {
  std::vector<Index> rows;      // one of the caller's rows for each distinct row
  std::vector<Index> position;  // for each of the caller's rows, its place in `rows`; or -1
};

// Finds the distinct pairs of features and target among the rows of positive weight.
//
// They come in an order that depends only on their contents: by target if `by_target`, and then
// by a hash. So shuffled, repeated and weighted forms of one data set become the same problem.
// If `features` lists any columns, in rising order, the others count as zero.
DistinctRows find_distinct_rows(const Matrix& matrix, Doubles targets, Doubles weights,
                                bool by_target, Team& team, Indices features = {});

}  // namespace svmcore
