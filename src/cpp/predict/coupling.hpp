#pragma once

#include "base/team.hpp"

namespace svmcore {

// The probabilities p of the classes, from the log-odds of each pair's first class, in the order
// (0, 1), (0, 2) ... With r_ij = P(i | i or j) kept `least` away from 0 and 1, they minimise the
// sum of (r_ji p_i - r_ij p_j)^2 under sum p = 1. This is the second method of Wu, Lin and Weng
// (2004).
void couple(const double* log_odds, Index queries, Index classes, double least, double* out,
            Team& team);

}  // namespace svmcore
