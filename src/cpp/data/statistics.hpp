#pragma once

#include "base/team.hpp"
#include "data/matrix.hpp"

namespace svmcore {

// The first row that holds a NaN or an infinity, or -1.
Index first_non_finite_row(const Matrix& matrix, Team& team);

// The variance of all entries of the given rows, zeros included, each row counted by its weight.
double entry_variance(const Matrix& matrix, Indices rows, Doubles weights, Team& team);

}  // namespace svmcore
