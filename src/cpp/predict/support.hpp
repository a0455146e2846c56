#pragma once

#include <tuple>

#include "base/made_once.hpp"
#include "kernel/decay.hpp"
#include "kernel/gram.hpp"

namespace svmcore {

// The distinct support vectors of a model, class by class. Where the kernel vanishes between most
// of them, neighbours lie side by side.
class Support {
 public:
  // Support vector s is row rows[s] of `inputs`, and `coefficients` is [slot][s]. Equal vectors of
  // one class become one, with the sum of their coefficients.
  Support(Inputs inputs, Expression expression, Indices rows, Indices class_starts,
          Doubles coefficients, Index slots);

  const Inputs& inputs() const { return inputs_; }
  const KernelPlan& plan() const { return plan_; }
  const std::optional<Decay>& decay() const { return decay_; }

  Index size() const { return std::ssize(rows_); }
  Index row(Index vector) const { return rows_[vector]; }
  Index class_of(Index vector) const { return classes_[vector]; }
  double coefficient(Index slot, Index vector) const {
    return coefficients_[slot * size() + vector];
  }
  // The largest size of a vector's coefficients, and the sums of those by class.
  double weight(Index vector) const { return weights_[vector]; }
  const std::vector<double>& masses() const { return masses_; }

  template <class T>
  const Points<T>& points(Team& team) const {
    return std::get<MadeOnce<Points<T>>>(points_).get(
        [&] { return Gram<T>(plan_).points(inputs_, rows_, team); });
  }
  // Of the points in float32.
  Extents extents(Team& team) const;

 private:
  Inputs inputs_;
  KernelPlan plan_;
  std::optional<Decay> decay_;
  std::vector<Index> rows_;
  std::vector<Index> classes_;
  std::vector<double> coefficients_;
  std::vector<double> weights_;
  std::vector<double> masses_;
  std::tuple<MadeOnce<Points<float>>, MadeOnce<Points<double>>> points_;
  MadeOnce<std::vector<Extent>> extents_;
};

// For each of the `rows`, the place of the first among them that has the same features and key.
// Rows of several tables, or of a kernel matrix, all count as distinct.
std::vector<Index> first_equal_rows(const KernelPlan& plan, const Inputs& inputs, Indices rows,
                                    Indices keys, Team& team);

}  // namespace svmcore
