#pragma once

#include <optional>

#include "linear/cholesky.hpp"
#include "linear/problem.hpp"

namespace svmcore::linear {

// Solves (R'' + X' L'' X) step = -gradient, for one Newton step after another.
//
// Where the Hessian is cheap it is formed and factored. Elsewhere conjugate gradients run,
// preconditioned by its diagonal; once they have spent what a factor would cost, one is made, and
// it preconditions the later steps too. So neither choice can be much worse than the other.
class NewtonSystem {
 public:
  NewtonSystem(const Problem& problem, TimedTeam& team);

  // Conjugate gradients stop when the residual has shrunk by the factor `accuracy`.
  void solve(Doubles curvature, Doubles gradient, double accuracy, Vector& step);

  // The Hessian's diagonal at the bias, averaged over the functions.
  double bias_curvature() const { return bias_curvature_; }

 private:
  void measure(Doubles curvature);
  void factor(Doubles curvature);
  Vector loss_hessian(Doubles curvature);
  bool run_conjugate_gradients(Doubles curvature, Doubles gradient, double accuracy, Vector& step);
  void make_preconditioner(Doubles curvature);
  void precondition(Doubles residual, Vector& out) const;
  bool suits_float32() const;
  double bias_damping() const;

  const Problem& problem_;
  TimedTeam& team_;
  Index size_;
  Vector mean_curvature_;  // by row
  double bias_curvature_ = 0;
  double product_cycles_ = 0;
  double factor_cycles_ = 0;
  double spent_cycles_ = 0;  // on conjugate gradients, since the last factor
  std::optional<Cholesky> factor_;
  std::optional<Cholesky> shared_factor_;
  Vector inverse_diagonal_;
  Vector gram_;  // X' L'' X, kept so that only rows whose curvature changed need a visit
  Vector gram_curvature_;
  Vector residual_, preconditioned_, search_, product_, values_;
};

}  // namespace svmcore::linear
