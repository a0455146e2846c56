#include "predict/vote.hpp"

namespace svmcore {

void vote(const double* values, Index queries, Index classes, double* votes, double* margins) {
  std::fill_n(votes, queries * classes, 0.0);
  std::fill_n(margins, queries * classes, 0.0);
  for (Index q = 0; q < queries; ++q, votes += classes, margins += classes) {
    for (Index a = 0; a < classes; ++a) {
      double wins = 0;
      double sum = 0;
      for (Index b = a + 1; b < classes; ++b, ++values) {
        const auto first_wins = static_cast<double>(*values > 0);
        wins += first_wins;
        sum += *values;
        votes[b] += 1 - first_wins;
        margins[b] -= *values;
      }
      votes[a] += wins;
      margins[a] += sum;
    }
  }
}

}  // namespace svmcore
