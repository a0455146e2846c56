#pragma once

#include "base/team.hpp"
#include "kernel/sequences.hpp"

namespace svmcore {

// A Markov chain on letters. A context is the `order` letters before a position and, if the chain
// is positional, that position. A cell is a context c and the letter a that follows it.
// Transitions that involve a letter outside the alphabet are left out.
class MarkovChain {
 public:
  // `alphabet` is sorted. `positions` is 0 for a chain that is the same everywhere.
  MarkovChain(std::u32string alphabet, Index order, Index positions);

  // The weighted number of transitions in each cell.
  std::vector<double> count(const Sequences& strings, Doubles weights, Team& team) const;

  // Fisher scores, whitened. Let e(c, a) be `expected`: the transitions of an average string, so
  // that P(a | c) = e(c, a) / e(c). With n counting a string's own, its feature is
  //
  //   (n(c, a) - n(c) P(a | c)) / sqrt(e(c, a)).
  //
  // The numerator is the gradient of the log-likelihood by the logits. The information matrix has
  // the blocks e(c) (diag P - P P'), so the dot product of two such rows is score' I^+ score.
  FeatureTable scores(const Sequences& strings, Doubles expected, Team& team) const;

 private:
  std::vector<Index> cells_of(Text text) const;

  std::u32string alphabet_;
  Index order_;
  Index positions_;
  Index cells_per_position_ = 1;
  Index cells_ = 0;
};

}  // namespace svmcore
