#pragma once

#include "base/scheme.hpp"
#include "base/team.hpp"
#include "data/matrix.hpp"

namespace svmcore::linear {

// w = the sum of coefficient (vector - origin) for each function, as [function][feature]. Its
// terms cancel, so it is summed in twice the precision. `coefficients` are [slot][vector].
std::vector<double> combine_vectors(const Matrix& vectors, const Scheme& scheme,
                                    Indices class_starts, Doubles coefficients, Doubles origin,
                                    Team& team);

}  // namespace svmcore::linear
