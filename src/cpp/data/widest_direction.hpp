#pragma once

#include <functional>

#include "base/types.hpp"

namespace svmcore {

struct Entry {
  Index column;
  double value;
};
using SparseVector = std::vector<Entry>;  // columns rise, and no value is zero

// Brings a vector to length 1, and returns the length that it had.
double normalize(SparseVector& vector);

// A unit vector along which the first of `count` rows spread most, or an empty one if all rows are
// equal. A few outliers do not steer it, and of a wide one only the largest entries are kept.
SparseVector widest_direction(Index count, const std::function<SparseVector(Index)>& row);

}  // namespace svmcore
