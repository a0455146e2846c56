#include "predict/support.hpp"

#include "data/distinct_rows.hpp"
#include "data/locality_tree.hpp"

namespace svmcore {
namespace {

// Skipping pays from this many vectors, and this share of far pairs among them.
constexpr Index kFewestToSkip = 512;
constexpr double kLeastFarShare = 0.5;
constexpr Index kMostAxes = 256;

}  // namespace

std::vector<Index> first_equal_rows(const KernelPlan& plan, const Inputs& inputs, Indices rows,
                                    Indices keys, Team& team) {
  std::vector<Index> first = index_range(0, std::ssize(rows));
  if (inputs.size() > 1 || plan.is_external()) return first;
  const Matrix& matrix = inputs[0].matrix;
  std::vector<double> targets(matrix.rows, 0.0);
  std::vector<double> weights(matrix.rows, 0.0);
  for (Index k = 0; k < std::ssize(rows); ++k) {
    if (weights[rows[k]]++ > 0) return first;
    targets[rows[k]] = keys.empty() ? 0 : static_cast<double>(keys[k]);
  }
  const DistinctRows distinct = find_distinct_rows(matrix, targets, weights, false, team);
  std::vector<Index> seen_at(distinct.rows.size(), -1);
  for (Index k = 0; k < std::ssize(rows); ++k) {
    Index& seen = seen_at[distinct.position[rows[k]]];
    first[k] = seen = seen < 0 ? k : seen;
  }
  return first;
}

Support::Support(Inputs inputs, Expression expression, Indices rows, Indices class_starts,
                 Doubles coefficients, Index slots)
    : inputs_(std::move(inputs)),
      plan_(std::move(expression), inputs_, rows),
      masses_(class_starts.size() - 1, 0.0) {
  const Index count = std::ssize(rows);
  std::vector<Index> classes;
  for (Index c = 0; c < std::ssize(masses_); ++c) classes.resize(class_starts[c + 1], c);
  Team alone(1);
  const std::vector<Index> first = first_equal_rows(plan_, inputs_, rows, classes, alone);
  std::vector<Index> kept = index_range(0, count);
  std::erase_if(kept, [&](Index s) { return first[s] != s; });

  if (std::ssize(kept) >= kFewestToSkip) {
    const std::vector<Extent> unknown(plan_.frames().size(), {kInfinity, kInfinity});
    decay_ = Decay::of(plan_, inputs_, rows, unknown, kMostAxes);
    if (decay_ && decay_->far_share() < kLeastFarShare) decay_.reset();
  }
  if (decay_) {
    kept = take(kept, LocalityTree(decay_->axes(inputs_), take(rows, kept), alone).order());
    std::ranges::stable_sort(kept, {}, [&](Index s) { return classes[s]; });
  }
  rows_ = take(rows, kept);
  classes_ = take(classes, kept);

  std::vector<Index> place(count);
  for (Index vector = 0; vector < size(); ++vector) place[kept[vector]] = vector;
  coefficients_.assign(slots * size(), 0.0);
  weights_.assign(size(), 0.0);
  for (Index slot = 0; slot < slots; ++slot) {
    double* merged = coefficients_.data() + slot * size();
    for (Index s = 0; s < count; ++s) merged[place[first[s]]] += coefficients[slot * count + s];
    for (Index v = 0; v < size(); ++v) weights_[v] = std::max(weights_[v], std::abs(merged[v]));
  }
  for (Index v = 0; v < size(); ++v) masses_[classes_[v]] += weights_[v];
}

Extents Support::extents(Team& team) const {
  return extents_.get([&] {
    std::vector<Extent> largest(plan_.frames().size());
    const Points<float>& all = points<float>(team);
    for (Index s = 0; s < size(); ++s) include_point(plan_, all, s, largest);
    return largest;
  });
}

}  // namespace svmcore
