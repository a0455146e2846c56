#pragma once

#include "base/team.hpp"
#include "kernel/substrings.hpp"

namespace svmcore {

// The weighted degree kernel without its features, which take hundreds of times the strings' room.
//
// One bit marks each position at which two strings agree. A word of d letters agrees where d such
// bits follow each other, which shifts and population counts find for 64 positions at once.
class AlignedPairs {
 public:
  explicit AlignedPairs(Index degree);

  // out[a][b] = k(left[a], right[b]). All strings are equally long.
  void fill(const Sequences& left, const Sequences& right, double* out, Team& team) const;
  // out[a] = k(strings[a], strings[a]).
  void fill_diagonal(const Sequences& strings, double* out, Team& team) const;

 private:
  double weight_of(Index letters) const;
  // `agree` ends in a word of zeros, and is used up.
  double sum_of_runs(std::span<std::uint64_t> agree) const;

  Index degree_;
};

}  // namespace svmcore
