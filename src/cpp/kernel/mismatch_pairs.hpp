#pragma once

#include "base/team.hpp"
#include "kernel/substrings.hpp"

namespace svmcore {

// The mismatch kernel without its features, which can take thousands of times the strings' room.
//
// It is the sum, over all pairs of windows, of the number of words within m changes of both. That
// number depends only on how many letters differ, and is zero beyond 2 m.
class MismatchPairs {
 public:
  // Words have fewer letters than this, and so has the alphabet.
  static constexpr Index kLimit = 250;

  explicit MismatchPairs(SubstringRule rule);

  // out[a][b] = k(left[a], right[b]).
  void fill(const Sequences& left, const Sequences& right, double* out, Team& team) const;
  // out[a] = k(strings[a], strings[a]).
  void fill_diagonal(const Sequences& strings, double* out, Team& team) const;

 private:
  struct Coded;

  Coded encode(const Sequences& strings) const;
  double common_words(Index different, Index left_unknown, Index right_unknown,
                      Index both_unknown) const;
  void add_known(const Coded& left, Range windows, const Coded& right, Range targets,
                 double* sums) const;
  void add_row(const Coded& left, Index a, const Coded& right, Range columns, double* out,
               Team& team) const;
  double of_odd_windows(const std::uint8_t* left, const std::uint8_t* right) const;

  SubstringRule rule_;
  std::vector<double> by_distance_;  // the words that two windows of known letters have in common
};

}  // namespace svmcore
