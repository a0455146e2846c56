#pragma once

// What a sample of rows shows about the columns of a table.

#include <optional>

#include "data/matrix.hpp"

namespace svmcore {

// The mean of the rows, without the few that lie far from the others.
std::vector<double> robust_mean(const Matrix& matrix, Indices sample);

// The columns in which the rows are not all equal, if leaving out the others is worth it and they
// are at most `most`. With `zeros_only`, a column that is constant but not zero is listed too.
std::optional<std::vector<Index>> varying_columns(const Matrix& matrix, Indices rows,
                                                  Indices sample, Index most, bool zeros_only);

// What to take off some columns to leave the rows sparse and short: the value that most rows share,
// as in a standardised indicator, or the mean of a column that is hardly ever zero.
struct Shifts {
  std::vector<Index> columns;  // rising
  std::vector<double> amounts;
  double nonzeros = 0;  // in the mean row, afterwards
};
Shifts sparsest_shifts(const Matrix& matrix, Indices sample);

}  // namespace svmcore
