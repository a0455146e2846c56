#pragma once

#include "linear/problem.hpp"

namespace svmcore::linear {

// What follows from w, kept up to date as a primal solver moves it.
class PrimalState {
 public:
  PrimalState(const Problem& problem, Iterate& point, TimedTeam& team)
      : problem_(problem), point_(point), team_(team) {}

  // Computes everything afresh, which sheds the rounding errors of earlier updates.
  void refresh() {
    problem_.design.multiply(point_.w, values, team_);
    point_.beta.assign(values.size(), 0.0);
    team_.checkpoint();
    sums.assign(point_.w.size(), 0.0);
    largest_ = 0;
    curvature.resize(values.size());
    scratch_.resize(values.size());
    team_.checkpoint();
    derive();
  }

  // Follows a change of the loss. Only rows whose coefficient changes are read.
  void derive(double length = 0) {
    const Index functions = problem_.functions();
    const Index cut = problem_.loss.rows_per_cut();
    const Index rows = problem_.design.rows();
    std::swap(point_.beta, scratch_);
    Vector sizes(ceil_div(rows, cut));
    team_.untimed().run(ceil_div(rows, cut), [&](Index k) {
      const Range range{k * cut, std::min(rows, (k + 1) * cut)};
      const Range entries{range.begin * functions, range.end * functions};
      if (length != 0) {
        for (Index at = entries.begin; at < entries.end; ++at) values[at] += length * change_[at];
      }
      problem_.loss.derive(range, values.data(), point_.beta.data(), curvature.data());
      for (Index at = entries.begin; at < entries.end; ++at) {
        scratch_[at] = point_.beta[at] - scratch_[at];
      }
      sizes[k] = dot(&point_.beta[entries.begin], &point_.beta[entries.begin], entries.size());
    });
    // On separable data beta falls by many powers of ten, and old errors would drown the sums.
    const double size = std::sqrt(std::reduce(sizes.begin(), sizes.end()));
    const bool afresh = !(size > kStaleShare * largest_ && std::isfinite(size));
    largest_ = afresh ? size : std::max(largest_, size);
    if (afresh) std::ranges::fill(sums, 0.0);
    problem_.design.add_transposed(afresh ? point_.beta : scratch_, sums, team_);
  }

  // Aims at w + t step; gives the loss's derivatives by t; and goes there.
  void aim(Doubles step) { problem_.design.multiply(step, change_, team_); }
  Slope loss_slope(double t) const {
    return sum_over(problem_.design.rows(), problem_.loss.rows_per_cut(), team_, [&](Range rows) {
      return problem_.loss.along(rows, values.data(), change_.data(), t);
    });
  }
  void advance(Doubles step, double t) {
    add_scaled(step, t, point_.w);
    derive(t);
  }

  Vector values;     // f = X w
  Vector curvature;  // L''(f)
  Vector sums;       // X' beta, where beta = -L'(f)

 private:
  static constexpr double kStaleShare = 1e-3;

  const Problem& problem_;
  Iterate& point_;
  TimedTeam& team_;
  Vector change_;
  Vector scratch_;
  double largest_ = 0;  // length of beta, since `sums` was made afresh
};

}  // namespace svmcore::linear
