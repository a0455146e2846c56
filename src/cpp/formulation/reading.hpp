#pragma once

// From the solver's variables to a decision function: the steps that formulations share.

#include "formulation/formulation.hpp"

namespace svmcore {

// Where rounding keeps a few rows far from their conditions, the middle of the gap would follow
// them. The median gradient of the free variables does not.
void level_by_median(const Problem& problem, Solved& solved);

// What the solution is divided by. For a problem of nearest points that is the margin, which puts
// the free support vectors at +1 and -1.
double unit_of(const Problem& problem, const Solved& solved);

double intercept_of(const Problem& problem, const Extremes& ends, double unit);

// `box` is that of Fitted.
Fitted read_function(const Problem& problem, Doubles targets, Solved solved, double box);

}  // namespace svmcore
