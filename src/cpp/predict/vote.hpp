#pragma once

// The vote of one-against-one, whose pairs come as (0, 1), (0, 2) ... (k - 2, k - 1).

#include <algorithm>

#include "base/types.hpp"

namespace svmcore {

// The bounds on one query's votes, as the decisions between pairs of classes are entered.
class Tally {
 public:
  explicit Tally(Index classes) : sure_(classes), possible_(classes) {}

  void clear() {
    std::ranges::fill(sure_, 0);
    std::ranges::fill(possible_, 0);
  }
  // `value` is positive if `first` wins, and may be off by `error`.
  void enter(Index first, Index second, double value, double error) {
    const bool first_wins = value > error;
    const bool second_wins = value < -error;
    sure_[first] += first_wins ? 1 : 0;
    sure_[second] += second_wins ? 1 : 0;
    possible_[first] += second_wins ? 0 : 1;
    possible_[second] += first_wins ? 0 : 1;
  }
  bool has_sure_winner() const {
    const Index leader = std::ranges::max_element(sure_) - sure_.begin();
    for (Index c = 0; c < std::ssize(sure_); ++c) {
      if (c != leader && possible_[c] >= sure_[leader]) return false;
    }
    return true;
  }

 private:
  std::vector<int> sure_;
  std::vector<int> possible_;
};

// From values[query][pair], positive for a pair's first class: votes[query][class] counts the pairs
// that the class wins, and margins[query][class] sums its decision values.
void vote(const double* values, Index queries, Index classes, double* votes, double* margins);

}  // namespace svmcore
