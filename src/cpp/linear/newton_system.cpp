#include "linear/newton_system.hpp"

#include <utility>

namespace svmcore::linear {
namespace {

constexpr Index kAlwaysAffordable = 1500;  // columns of a Hessian, however little data there is
constexpr double kCheapFactor = 8;         // in products
constexpr double kCheapSharedFactor = 2;
// A function's curvature lies on few rows, so in most directions it has less than the mean.
constexpr double kSharedFactorShare = 0.3;
constexpr Index kFewestRoughFunctions = 5;
constexpr double kLargestRoughTrace = 1e6;
constexpr Index kMostProducts = 2000;
// On text the identity preconditions better than the diagonal; on unscaled data the reverse. A
// small share of the diagonal serves both.
constexpr double kDiagonalShare = 0.01;

}  // namespace

NewtonSystem::NewtonSystem(const Problem& problem, TimedTeam& team)
    : problem_(problem), team_(team), size_(problem.design.columns() * problem.functions()) {}

void NewtonSystem::measure(Doubles curvature) {
  const Design& design = problem_.design;
  const auto functions = static_cast<double>(problem_.functions());
  if (functions > 1) {
    mean_curvature_.assign(design.rows(), 0.0);
    for (Index k = 0; k < problem_.functions(); ++k) {
      team_.checkpoint();
      add_scaled(problem_.loss.curvature_between(curvature, k, k), 1 / functions, mean_curvature_);
    }
    curvature = mean_curvature_;
  }
  bias_curvature_ = std::reduce(curvature.begin(), curvature.end());
  const auto curved =
      static_cast<double>(std::ranges::count_if(curvature, [](double h) { return h != 0; }));
  const auto size = static_cast<double>(size_);
  product_cycles_ =
      functions * (2 * curved * design.product_cycles() + 6 * static_cast<double>(design.rows())) +
      8 * size;
  factor_cycles_ =
      functions * (functions + 1) / 2 * curved * design.gram_cycles() + Cholesky::cycles(size_);
  const bool affordable =
      size_ <= kAlwaysAffordable || 8 * size * size <= static_cast<double>(design.stored());
  if (!affordable) factor_cycles_ = kInfinity;
}

// A free bias has no curvature if no row has any, and the biases of a softmax can all move
// together.
double NewtonSystem::bias_damping() const {
  if (!problem_.has_free_bias()) return 0;
  if (bias_curvature_ > 0) return 1e-11 * bias_curvature_;
  const QuadraticLoss* loss = problem_.quadratic();
  return problem_.has_kinks() ? std::min(loss->total_cost() / loss->scale(), 1.0) : 1;
}

Vector NewtonSystem::loss_hessian(Doubles curvature) {
  const Design& design = problem_.design;
  const Index functions = problem_.functions();
  const Index columns = design.columns();
  const std::vector<Index> all = index_range(0, columns);
  if (functions == 1) {
    Index changed = 0;
    Index curved = 0;
    gram_curvature_.resize(curvature.size(), 0.0);
    for (Index i = 0; i < std::ssize(curvature); ++i) {
      gram_curvature_[i] = curvature[i] - gram_curvature_[i];
      changed += gram_curvature_[i] != 0 ? 1 : 0;
      curved += curvature[i] != 0 ? 1 : 0;
    }
    // With few rows left, what rounding has kept of the removed ones would matter.
    const bool update = !gram_.empty() && 2 * changed < curved && curved > 4 * columns;
    if (!update) gram_.assign(size_ * size_, 0.0);
    design.add_gram(update ? Doubles(gram_curvature_) : curvature, all, gram_, team_);
    std::ranges::copy(curvature, gram_curvature_.begin());
    return gram_;
  }
  Vector hessian(size_ * size_, 0.0);
  team_.run(functions * functions, [&](Index pair) {
    const Index first = pair / functions;
    const Index second = pair % functions;
    if (second > first) return;
    Vector block(columns * columns, 0.0);
    design.add_gram(problem_.loss.curvature_between(curvature, first, second), all, block, team_);
    for (Index a = 0; a < columns; ++a) {
      for (Index b = 0; b <= a; ++b) {
        hessian[(a * functions + first) * size_ + b * functions + second] = block[a * columns + b];
        hessian[(a * functions + second) * size_ + b * functions + first] = block[a * columns + b];
      }
    }
  });
  return hessian;
}

void NewtonSystem::factor(Doubles curvature) {
  factor_.reset();
  Vector hessian = loss_hessian(curvature);
  const Index functions = problem_.functions();
  for (Index at = 0; at < size_; ++at) {
    hessian[at * size_ + at] += at < functions ? problem_.penalty.bias_weight + bias_damping() : 1;
  }
  factor_.emplace(std::move(hessian), size_, team_);
  spent_cycles_ = 0;
}

// Correlated columns slow the functions of a softmax alike. So they share one factor, of the mean
// of their own blocks of the Hessian, where that costs no more than a few products.
void NewtonSystem::make_preconditioner(Doubles curvature) {
  const Design& design = problem_.design;
  const Index columns = design.columns();
  const auto own = [&](Index j) {
    return problem_.penalty.weight(j) + (j == 0 ? bias_damping() : 0);
  };
  const double cycles =
      static_cast<double>(design.rows()) * design.gram_cycles() + Cholesky::cycles(columns);
  if (problem_.functions() > 1 && cycles <= kCheapSharedFactor * product_cycles_ &&
      columns * columns <= design.stored()) {
    Vector block(columns * columns, 0.0);
    design.add_gram(curvature, index_range(0, columns), block, team_);
    for (double& entry : block) entry *= kSharedFactorShare;
    for (Index j = 0; j < columns; ++j) block[j * columns + j] += own(j);
    shared_factor_.emplace(std::move(block), columns, team_);
    return;
  }
  shared_factor_.reset();
  inverse_diagonal_ = design.weighted_squares(curvature, team_);
  for (Index j = 0; j < columns; ++j)
    inverse_diagonal_[j] = 1 / (own(j) + kDiagonalShare * inverse_diagonal_[j]);
}

void NewtonSystem::precondition(Doubles residual, Vector& out) const {
  out.resize(size_);
  if (factor_) {
    std::ranges::copy(residual, out.begin());
    factor_->solve(out);
    return;
  }
  const Index functions = problem_.functions();
  if (shared_factor_) {
    const Index columns = problem_.design.columns();
    team_.split(functions, static_cast<double>(columns * columns), 1, [&](Index begin, Index end) {
      Vector own(columns);
      for (Index k = begin; k < end; ++k) {
        for (Index j = 0; j < columns; ++j) own[j] = residual[j * functions + k];
        shared_factor_->solve(own);
        for (Index j = 0; j < columns; ++j) out[j * functions + k] = own[j];
      }
    });
    return;
  }
  team_.split(std::ssize(inverse_diagonal_), static_cast<double>(functions), 1,
              [&](Index begin, Index end) {
                for (Index j = begin; j < end; ++j) {
                  for (Index at = j * functions; at < (j + 1) * functions; ++at) {
                    out[at] = residual[at] * inverse_diagonal_[j];
                  }
                }
              });
}

// The rounding errors of a product must stay well below the penalty's curvature of one.
bool NewtonSystem::suits_float32() const {
  const Design& design = problem_.design;
  const double trace = bias_curvature_ + dot(mean_curvature_, design.squared_lengths());
  return design.is_dense() && problem_.functions() >= kFewestRoughFunctions &&
         trace < kLargestRoughTrace && trace > 1 / kLargestRoughTrace &&
         std::ranges::max(design.squared_lengths()) < 1e30;
}

// Returns false if a factor has become the better buy.
bool NewtonSystem::run_conjugate_gradients(Doubles curvature, Doubles gradient, double accuracy,
                                           Vector& step) {
  const Design& design = problem_.design;
  const bool single = problem_.functions() == 1;
  if (!factor_) make_preconditioner(single ? curvature : mean_curvature_);
  const bool rough = !single && !factor_ && suits_float32();
  step.assign(size_, 0.0);
  residual_.resize(size_);
  std::ranges::transform(gradient, residual_.begin(), std::negate{});
  precondition(residual_, search_);
  double energy = dot(residual_, search_);
  require_finite(dot(gradient, gradient));
  const double enough = accuracy * accuracy * energy;
  for (Index products = 0; energy > enough && products < kMostProducts; ++products) {
    spent_cycles_ += product_cycles_ + (factor_ ? static_cast<double>(size_ * size_) : 0);
    if (spent_cycles_ > factor_cycles_) return false;
    problem_.penalty_gradient(search_, product_);
    add_scaled(Doubles(search_).first(problem_.functions()), bias_damping(), product_);
    if (single) {
      design.add_curved(curvature, search_, product_, team_);
    } else if (rough) {
      const auto curve = [&](Range rows, double* values) {
        problem_.loss.curve(rows, curvature.data(), values);
      };
      design.add_curved_roughly(curve, search_, values_, product_, team_);
    } else {
      design.multiply(search_, values_, team_);
      problem_.curve(curvature, values_, team_);
      design.add_transposed(values_, product_, team_);
    }
    const double length = energy / dot(search_, product_);
    if (!(length > 0 && std::isfinite(length))) break;
    add_scaled(search_, length, step);
    add_scaled(product_, -length, residual_);
    precondition(residual_, preconditioned_);
    const double before = std::exchange(energy, dot(residual_, preconditioned_));
    add_scaled(search_, energy / before, preconditioned_);
    std::swap(search_, preconditioned_);
  }
  return true;
}

void NewtonSystem::solve(Doubles curvature, Doubles gradient, double accuracy, Vector& step) {
  measure(curvature);
  const bool cheap = factor_cycles_ <= std::max(kCheapFactor * product_cycles_, 1e6);
  if (cheap || !run_conjugate_gradients(curvature, gradient, accuracy, step)) {
    factor(curvature);
    step.resize(size_);
    std::ranges::transform(gradient, step.begin(), std::negate{});
    factor_->solve(step);
  }
  problem_.drop_common_part(step);
}

}  // namespace svmcore::linear
