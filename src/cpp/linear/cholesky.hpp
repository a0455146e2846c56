#pragma once

#include "linear/vectors.hpp"

namespace svmcore::linear {

// A = L L' for a positive semidefinite matrix, of which only the lower triangle is read.
//
// A pivot that rounding has eaten is raised to a small share of its diagonal entry. The solution is
// then that of a slightly damped system, which is still a direction of descent.
class Cholesky {
 public:
  Cholesky(Vector matrix, Index size, TimedTeam& team);

  void solve(Vector& vector) const;

  static double cycles(Index size) {
    const auto n = static_cast<double>(size);
    return n * n * (n / 12 + 10);
  }

 private:
  void reduce_row(Index row, Range columns);

  Index size_;
  Vector factor_;
};

}  // namespace svmcore::linear
