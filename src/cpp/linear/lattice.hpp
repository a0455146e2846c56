#pragma once

#include "linear/problem.hpp"

namespace svmcore::linear {

// Replaces beta + low by float64 coefficients that give nearly the same X'beta and the same sum.
//
// Rounding one coefficient to its nearest float64 moves f by its last place times a product of two
// rows: by about 1 for features of 1e8. Moving a few free coefficients together, each by many of
// its last places, can cancel that in the large columns at little cost in the small ones.
void round_together(const Problem& problem, Iterate& point, TimedTeam& team);

}  // namespace svmcore::linear
