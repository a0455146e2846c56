#pragma once

#include "linear/loss.hpp"

namespace svmcore::linear {

struct QuadraticShape {
  bool one_sided = false;  // a hinge: the targets are +1 and -1, and overshooting them is free
  bool squared = false;
  double epsilon = 0;
};

// The losses whose dual is a quadratic in a box: the hinge, the epsilon-insensitive loss, and their
// squares. With beta = cost a, a row adds to the dual objective
//
//   cost (a y - epsilon |a| - [squared] a^2 / 4),   where |a| <= 1 unless squared.
//
// The plain losses have kinks. For Newton's method they are smoothed by the method of multipliers:
// the term -width (a - a0)^2 / 2 joins the above, which rounds each kink over `width`, and `derive`
// and `along` describe the rounded loss. Moving a0 to the latest a removes the error that it makes.
class QuadraticLoss final : public Loss {
 public:
  QuadraticLoss(QuadraticShape shape, Vector targets, Doubles costs);

  Vector best_constant() const override { return {constant_}; }
  void derive(Range rows, const double* f, double* beta, double* curvature) const override;
  Slope along(Range rows, const double* f, const double* z, double t) const override;
  Assessment assess(Range rows, const double* f, const double* beta,
                    const Uncertainty* uncertainty) const override;
  Assessment assess_without_gap(Range rows, const double* f, const double* beta) const override;
  void clip(Vector& beta, Vector& low) const override;
  void balance(Vector& beta, TimedTeam& team) const override;

  bool one_sided() const { return shape_.one_sided; }
  bool has_kinks() const { return !shape_.squared; }
  // The typical size of a residual before the fit: 1 for a hinge.
  double scale() const { return scale_; }
  double total_cost() const { return total_cost_; }
  double cost(Index i) const { return costs_[i]; }

  // How far a coefficient can move either way before it meets zero or a bound.
  double room(Index i, double beta) const {
    return std::min(std::abs(beta), limit(i) - std::abs(beta));
  }
  // Makes a sum that is nearly zero exactly so, if the free coefficients have the digits for it.
  void cancel_sum(Vector& beta) const;

  // Rounds the kinks over `width`, about the multipliers `beta`, which may be empty.
  void smooth(double width, Doubles beta);
  // How far beta lies from those multipliers, as the sum of cost width (a - a0)^2.
  double movement(Range rows, const double* beta) const;

  // The slopes of the negated dual objective as beta[i] rises and as it falls; infinite at a bound.
  struct Slopes {
    double rising;
    double falling;
  };
  Slopes dual_slopes(Index i, double f, double beta) const {
    const double slope = f - targets_[i] + ridge(i) * beta;
    return {beta < upper(i) ? slope + (beta >= 0 ? shape_.epsilon : -shape_.epsilon) : kInfinity,
            beta > lower(i) ? slope + (beta > 0 ? shape_.epsilon : -shape_.epsilon) : -kInfinity};
  }
  // The best beta[i], if f rises by `self` for each unit of it.
  double dual_step(Index i, double f, double beta, double self) const {
    const double pull = beyond_tube(targets_[i] - f + self * beta);
    return std::clamp(pull / (self + ridge(i)), lower(i), upper(i));
  }

 private:
  double beyond_tube(double residual) const {
    return residual - std::min(std::max(residual, -shape_.epsilon), shape_.epsilon);
  }
  double ridge(Index i) const { return shape_.squared && costs_[i] > 0 ? 0.5 / costs_[i] : 0; }
  double limit(Index i) const { return shape_.squared && costs_[i] > 0 ? kInfinity : costs_[i]; }
  double lower(Index i) const { return shape_.one_sided && targets_[i] > 0 ? 0 : -limit(i); }
  double upper(Index i) const { return shape_.one_sided && targets_[i] < 0 ? 0 : limit(i); }
  template <class Value, class Use>
  void for_each_derivative(Range rows, Value value, Use use) const;
  template <class Measure>
  Assessment assess_pairs(Range rows, const double* f, const double* beta, Measure measure) const;

  QuadraticShape shape_;
  Vector targets_;
  Doubles costs_;
  double total_cost_;
  double constant_ = 0;
  double scale_ = 1;
  double gain_ = 2;  // a = gain (aim - f), outside the tube and inside the box
  Vector aims_;      // target + width a0
  Vector anchors_;   // cost a0
};

}  // namespace svmcore::linear
