#pragma once

#include "base/buffer.hpp"
#include "base/team.hpp"
#include "kernel/plan.hpp"

namespace svmcore {

// The rows of one measure, as its Frame prescribes.
template <class T>
struct Encoded {
  Buffer<T> values;  // dense: row after row; sparse: the nonzeros
  std::vector<Index> starts;
  Buffer<std::uint32_t> columns;
  Buffer<T> self;  // s(x, x), padded with zeros
};

// A compact copy of some rows, ready to be streamed past Panels.
template <class T>
struct Points {
  const Inputs* inputs = nullptr;
  std::vector<Index> rows;
  std::vector<Encoded<T>> measures;
  std::vector<Buffer<T>> scales;  // one for each normalize node, padded with zeros

  Index size() const { return std::ssize(rows); }
};

template <class T>
Points<T> gather(const KernelPlan& plan, const Inputs& inputs, std::vector<Index> rows, Team& team);

template <class T>
Points<T> subset(const KernelPlan& plan, const Points<T>& points, Indices chosen);

// k(x, x) of each point. A precomputed or callable part counts as zero.
std::vector<double> diagonal_of(const KernelPlan& plan, const Points<double>& points);

// Two of the caller's rows under one measure. Its values are worked out in float64.
struct RowPair {
  Measure::Kind kind;
  const Matrix* left;
  Index left_row;
  const Matrix* right;
  Index right_row;

  // From the rows' differences.
  double distance() const;
  double tanimoto() const;
};

}  // namespace svmcore
