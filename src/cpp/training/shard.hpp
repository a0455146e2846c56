#pragma once

#include "smo/local_rows.hpp"

namespace svmcore {

// The part of a problem that one machine of a cluster holds: LocalRows on some of its rows, whose
// sums also follow the coefficients of guests, the rows that moved on other machines.
//
// Guest g is member store.size() + g.
class ShardRows {
 public:
  // `part` has the variables of `members`, which are arranged. All guests start at zero.
  ShardRows(KernelStore& store, Problem part, std::vector<Index> members,
            std::vector<double> values, Precision precision, double tol, Team& team);

  // Rows::apply, and new coefficients for some guests, in one pass over the active rows.
  void apply(Indices variables, Doubles values, Indices guests, Doubles coefficients);

  LocalRows& rows() { return rows_; }
  const Problem& problem() const { return part_; }
  bool is_active(Index variable) const;

 private:
  KernelStore& store_;
  Problem part_;
  RunningSums sums_;
  LocalRows rows_;
  Index guests_ = 0;
};

}  // namespace svmcore
