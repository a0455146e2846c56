#pragma once

#include "linear/loss.hpp"

namespace svmcore::linear {

// ln(1 + exp(-y f)) for targets y of +1 and -1. Here beta = cost y / (1 + exp(y f)).
class LogisticLoss final : public Loss {
 public:
  LogisticLoss(Vector targets, Doubles costs) : targets_(std::move(targets)), costs_(costs) {}

  Vector best_constant() const override;
  void derive(Range rows, const double* f, double* beta, double* curvature) const override;
  Slope along(Range rows, const double* f, const double* z, double t) const override;
  Assessment assess(Range rows, const double* f, const double* beta,
                    const Uncertainty* uncertainty) const override;
  Assessment assess_without_gap(Range rows, const double* f, const double* beta) const override;
  void clip(Vector& beta, Vector& low) const override;
  void balance(Vector& beta, TimedTeam& team) const override;

 private:
  template <class Value, class Use>
  void for_each_derivative(Range rows, Value value, Use use) const;

  Vector targets_;
  Doubles costs_;
};

// -ln p[label], where p = softmax(f). Here beta = cost (unit vector of the label - p), and the
// curvature is kept as p.
class SoftmaxLoss final : public Loss {
 public:
  SoftmaxLoss(Doubles labels, Index classes, Doubles costs)
      : labels_(labels.begin(), labels.end()), classes_(classes), costs_(costs) {}

  Index functions() const override { return classes_; }
  double loss_of_constant(Vector logits) const;
  Vector best_constant() const override;
  void derive(Range rows, const double* f, double* beta, double* curvature) const override;
  Slope along(Range rows, const double* f, const double* z, double t) const override;
  Assessment assess(Range rows, const double* f, const double* beta,
                    const Uncertainty* uncertainty) const override;
  Assessment assess_without_gap(Range rows, const double* f, const double* beta) const override;
  void clip(Vector& beta, Vector& low) const override;
  void balance(Vector& beta, TimedTeam& team) const override;
  double balancing_share(double imbalance, double sum_of_sizes) const override;
  void curve(Range rows, const double* curvature, double* z) const override;
  Vector curvature_between(Doubles curvature, Index first, Index second) const override;

 private:
  Vector class_totals() const;
  // The probabilities that a row's coefficients stand for.
  void read_probabilities(Index i, const double* beta, double* p) const;
  void write_coefficients(Index i, const double* p, double* beta) const;

  std::vector<Index> labels_;
  Index classes_;
  Doubles costs_;
};

}  // namespace svmcore::linear
