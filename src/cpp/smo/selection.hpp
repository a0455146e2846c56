#pragma once

#include "base/team.hpp"

namespace svmcore {

// The positions of the `count` least finite scores sign (values + offsets), the least first.
// A count of twice the length asks for them all, and then only the first is in its place.
//
// Both arrays hold `length` elements and are padded to a multiple of 512 with infinite scores.
// Ties are broken by a hash of the position, which spreads the first working set over the data.
std::vector<Index> least_scores(const double* values, const double* offsets, double sign,
                                Index length, Index count, Team& team);

struct Pair {
  Index rising;
  Index falling;
};

// Cuts the positions into short runs, finds the most violating pair within each, and returns the
// `count` that violate most, the worst first. The arrays are padded as above.
std::vector<Pair> worst_local_pairs(const double* values, const double* rise, const double* fall,
                                    Index length, Index count, Team& team);

}  // namespace svmcore
