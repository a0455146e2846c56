#pragma once

#include <variant>

#include "smo/growing_factor.hpp"
#include "smo/rows.hpp"

namespace svmcore {

// Newton's equations for a changing set of loose variables, while all others are held:
//
//   (Q + damping I) d + the level of each group = -g,  with a given sum of d in each group.
//
// The matrix is factored once. A variable that comes loose later adds its row to the factor, and
// one that is held adds the constraint that it does not move.
class FreeSystem {
 public:
  FreeSystem(const Problem& problem, Rows& rows, double damping, Deadline deadline, Team& team);

  // Both return false if the matrix is not positive definite or the deadline has come. The system
  // is then of no use. The last variables to be loosened are the cheapest to hold.
  bool loosen(Indices variables);
  bool hold(Indices variables);

  const std::vector<Index>& loose() const { return loose_; }
  bool is_loose(Index variable) const { return row_of_[variable] >= 0; }
  Index size() const { return std::ssize(variable_in_); }  // of the factor
  double damping() const { return damping_; }
  Precision precision() const { return precision_; }
  // About how many cycles it has taken so far.
  double cycles() const { return cycles_; }

  // The step d. It and the gradients are in the order of `loose`.
  std::vector<double> step(Doubles gradients, std::array<double, 2> sums);

  // For a factor of this size.
  static double cycles_to_factor(Index size, Precision precision);
  static Index largest_size(Index bytes, Precision precision);

 private:
  static constexpr Index kConstraint = -1;

  template <class T>
  bool append_variables(GrowingFactor<T>& factor, Indices variables);
  // Constraint c has ones in the rows where has_one(row, c).
  bool append_constraints(Index count, const std::function<bool(Index, Index)>& has_one);
  // These take vectors by row of the factor.
  std::vector<double> solve(std::vector<double> right_side);
  void enforce_constraints(std::vector<double>& step, std::array<double, 2> sums);
  void put_sums(std::array<double, 2> sums, std::vector<double>& right_side) const;

  const Problem& problem_;
  Rows& rows_;
  double damping_;
  Deadline deadline_;
  Team& team_;
  Precision precision_;
  std::variant<GrowingFactor<float>, GrowingFactor<double>> factor_;
  std::vector<Index> variable_in_;  // by row of the factor, or kConstraint
  std::vector<Index> row_of_;       // by variable; -1 unless it is loose
  std::array<Index, 2> sum_rows_{-1, -1};
  std::vector<std::pair<Index, Index>> holds_;  // the rows of a variable and of its constraint
  std::vector<Index> loose_;
  double cycles_ = 0;
};

}  // namespace svmcore
