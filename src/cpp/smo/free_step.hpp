#pragma once

#include <functional>

#include "base/types.hpp"

namespace svmcore {

// The variables of a tile that lie strictly between their bounds, with the others held fixed.
struct FreeSet {
  std::vector<double> matrix;  // Q, row after row
  std::vector<double> gradients;
  std::vector<double> values;
  std::vector<double> lower;
  std::vector<double> upper;
  std::vector<int> groups;
  double rounding = 0;  // the relative error of Q's entries

  Index size() const { return std::ssize(values); }
};

// Asked now and then whether to go on. It may throw.
using InTime = std::function<bool()>;

// About the least that `descend` costs on this many variables.
double cycles_to_descend(Index variables);

// Moves all free variables at once, and returns about how many cycles that took. Where Q is nearly
// singular, as with a large C or a kernel of low rank, this replaces millions of SMO steps.
//
// The direction d is Newton's: it minimises 1/2 d'(Q + S)d + g'd with a zero sum in each group. The
// diagonal S is just above Q's rounding errors, so d is very long where Q is flat. A variable that
// meets its bound on the way stays there, and the rest go on, until their gap is at most `target`.
double descend(FreeSet& free, double target, const InTime& in_time);

}  // namespace svmcore
