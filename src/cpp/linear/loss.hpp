#pragma once

#include <cmath>

#include "base/rounding.hpp"
#include "linear/vectors.hpp"

namespace svmcore::linear {

// Derivatives of the summed loss along a line.
struct Slope {
  double first = 0;
  double second = 0;

  void operator+=(const Slope& other) {
    first += other.first;
    second += other.second;
  }
};

// How far the true values and the true, feasible beta may lie from the ones at hand. Each
// coefficient may also be off by its last place.
struct Uncertainty {
  const double* values;  // by row
  double balancing;      // see Loss::balancing_share
};

// How well values f and dual coefficients agree.
struct Assessment {
  double loss = 0;
  double loss_error = 0;
  double fenchel_gap = 0;  // the sum of L(f) + L*(-beta) + beta f, which is zero where they do
  // The two ends of the most violating pair, as in smo/problem.hpp. Only quadratic losses set them.
  double lowest = kInfinity;
  double highest = -kInfinity;

  void operator+=(const Assessment& other) {
    loss += other.loss;
    loss_error += other.loss_error;
    fenchel_gap += other.fenchel_gap;
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
  }
};

// The summed loss L(f) = sum of cost[i] loss(f[i], target[i]). A row has `functions` values.
//
// Methods take whole arrays and work on a range of their rows, so the solvers choose the threads.
class Loss {
 public:
  Loss() = default;
  Loss(const Loss&) = delete;
  Loss& operator=(const Loss&) = delete;
  virtual ~Loss() = default;

  virtual Index functions() const { return 1; }
  // Constant values for a fit to start from.
  virtual Vector best_constant() const = 0;

  // beta = -L'(f), and `curvature` is L''(f) in a form that `curve` and `curvature_between` read.
  virtual void derive(Range rows, const double* f, double* beta, double* curvature) const = 0;
  // The derivatives of L(f + t z) by t.
  virtual Slope along(Range rows, const double* f, const double* z, double t) const = 0;
  // Given an uncertainty, the gap and the pair are the worst that it allows.
  virtual Assessment assess(Range rows, const double* f, const double* beta,
                            const Uncertainty* uncertainty) const = 0;
  // The same for a solver's own steps, which need no Fenchel gap. That is most of the cost.
  virtual Assessment assess_without_gap(Range rows, const double* f, const double* beta) const = 0;
  // Moves beta + low into its domain.
  virtual void clip(Vector& beta, Vector& low) const = 0;
  // Changes beta a little, within its domain, so that each function's coefficients sum to zero.
  virtual void balance(Vector& beta, TimedTeam& team) const = 0;

  // An exact balance needs no coefficient to go more than this share of the way to a feasible one.
  // With one function that is zero, and only those with the sign of the excess go.
  virtual double balancing_share(double imbalance, double sum_of_sizes) const {
    return std::min(2 * imbalance / sum_of_sizes, 1.0);
  }

  // z = L''(f) z.
  virtual void curve(Range rows, const double* curvature, double* z) const {
    for (Index i = rows.begin; i < rows.end; ++i) z[i] *= curvature[i];
  }
  // For each row, the entry of L''(f) between two functions.
  virtual Vector curvature_between(Doubles curvature, Index /*first*/, Index /*second*/) const {
    return {curvature.begin(), curvature.end()};
  }

  // Rows for one task of a thread.
  Index rows_per_cut() const { return 4096 / functions() + 1; }
};

// `clip` for one coefficient.
inline void clip_between(double lower, double upper, double& beta, double& low) {
  if (beta > lower && beta < upper) return;
  beta = beta > lower ? upper : lower;
  low = 0;
}

// `balance` for one function, whose coefficients may have any size up to limit(i). It spares those
// at a bound if it can.
template <class Limit>
void balance_within(Vector& beta, Limit limit) {
  const auto room = [&](Index i) {
    return std::min(std::abs(beta[i]), limit(i) - std::abs(beta[i]));
  };
  CompensatedSum sum;
  double size = 0;
  double total_room = 0;
  for (Index i = 0; i < std::ssize(beta); ++i) {
    sum.add(beta[i]);
    size += std::abs(beta[i]);
    total_room += room(i);
  }
  const double excess = sum.value().high;
  if (std::abs(excess) < total_room) {
    const double share = excess / total_room;
    for (Index i = 0; i < std::ssize(beta); ++i) beta[i] -= share * room(i);
  } else if (std::abs(excess) > 1e-13 * size) {
    const double factor = (size - std::abs(excess)) / (size + std::abs(excess));
    for (double& value : beta) value *= value * excess > 0 ? factor : 1;
  }
}

}  // namespace svmcore::linear
