// The measure of optimality. For any w and any feasible beta, the duality gap
//
//   [L(f) + L*(-beta) + beta'f] + [R(w) + R*(X'beta) - w'X'beta],   with f = X w,
//
// bounds how far the objective lies above its minimum. The gap that `tol` bounds is:
//
//   smooth losses  sqrt(duality gap / objective), which shrinks like the relative error of w;
//   kinked losses  the largest of: the same of the second bracket; the first over the objective;
//                  and the worst violation of a row's condition, in units of the targets' spread;
//   L1 penalty     the larger of: the same of the first bracket; and the worst violation of a
//                  column's condition, in units of the penalty's slope;
//   dual answers   that of the most violating pair of rows, with w = X'beta.
//
// Each is an upper bound on what exact arithmetic would give for the exported answer on the
// caller's rows. It allows for the rounding of f and of X'beta, for that of the centred rows and of
// the intercept, and for the change of beta that would make its sum exactly zero.

#include <tuple>

#include "linear/problem.hpp"

namespace svmcore::linear {
namespace {

// Covers the rounding in the formulas of the gap itself, whose terms are all positive.
constexpr double kMargin = 1 + 1e-6;

// beta = 0 is feasible and has the dual objective 0, so no share of the objective exceeds 1.
double share_of(double part, double whole) {
  if (part <= 0) return 0;
  return kMargin * part < whole ? kMargin * part / whole : 1;
}

double length_of(Doubles values) { return std::sqrt(dot(values, values)); }

class Certifier {
 public:
  Certifier(const Problem& problem, const Options& options, Certificate& made, TimedTeam& team)
      : problem_(problem),
        design_(problem.design),
        functions_(problem.functions()),
        dual_answer_(options.dual_answer),
        made_(made),
        point_(made.point),
        team_(team) {}

  void make_feasible() {
    add_up();
    const double noise = rounding_of(4 * static_cast<double>(functions_)) * size_;
    if (problem_.has_free_bias() && imbalance() > noise) {
      problem_.loss.balance(point_.beta, team_);
      point_.low.clear();
      totals_.clear();
    }
    if (dual_answer_) {
      problem_.quadratic()->cancel_sum(point_.beta);
      totals_.clear();
    }
  }

  // A row's error is bounded through its length, and that of X'beta through all their lengths.
  void multiply_plainly() {
    const bool is_added_up = point_.low.empty() && !totals_.empty();
    point_.low.clear();
    if (!is_added_up) add_up();
    made_.sums.assign(point_.w.size(), 0.0);
    const Index depth = design_.add_transposed(point_.beta, made_.sums, team_);
    bound_sums(rounding_of(static_cast<double>(depth + 2)) + row_sum_error(kUnit64));
    if (dual_answer_) {
      sums_error_ += length_of(design_.centres()) * imbalance();
      take_w_from_sums();
    }
    design_.multiply(point_.w, made_.values, team_);

    double length = 0;
    double bias = 0;
    for (Index k = 0; k < functions_; ++k) {
      double square = 0;
      for (Index j = 1; j < design_.columns(); ++j) square += std::pow(w_at(j, k), 2);
      length = std::max(length, std::sqrt(square));
      bias = std::max(bias, std::abs(w_at(0, k)));
    }
    const double from_intercept = dual_answer_ ? 0 : intercept_error();
    // Rounding grows faster than the number of operations, so a full row's rate covers all rows.
    const auto most = static_cast<double>(design_.columns() + 2);
    const double rate = rounding_of(most) / most;
    errors_.resize(design_.rows());
    for (Index i = 0; i < design_.rows(); ++i) {
      const double row = std::sqrt(design_.squared_lengths()[i]);
      errors_[i] = rate * static_cast<double>(design_.row_size(i) + 2) * (row * length + bias) +
                   (dual_answer_ ? row * sums_error_ : from_intercept);
    }
  }

  void multiply_exactly() {
    point_.low.resize(point_.beta.size(), 0.0);
    problem_.loss.clip(point_.beta, point_.low);
    add_up();
    const std::vector<Bounded> sums =
        design_.transposed_exactly(point_.beta, point_.low, !dual_answer_, team_);
    made_.sums.resize(sums.size());
    Vector column_errors(sums.size(), 0.0);
    for (Index at = functions_; at < std::ssize(sums); ++at) {
      made_.sums[at] = sums[at].value;
      column_errors[at] = sums[at].error;
    }
    bound_sums(row_sum_error(DoubleDouble::kUnit));
    sums_error_ += length_of(column_errors);
    if (dual_answer_) take_w_from_sums();
    design_.multiply_exactly(point_.w, made_.values, errors_, team_);
    if (dual_answer_) add_errors_of_w(column_errors);
  }

  // Without `rigorous`, the gap is what it would be if nothing had been rounded.
  double measure(bool rigorous) {
    const Uncertainty uncertainty{.values = errors_.data(), .balancing = balancing_};
    const Assessment rows =
        problem_.assess(made_.values, point_.beta, team_, rigorous ? &uncertainty : nullptr);
    if (dual_answer_) {
      level_ = rows.highest / 2 + rows.lowest / 2;
      return std::max(kMargin * (rows.highest - rows.lowest), 0.0);
    }
    return problem_.penalty.l1 ? measure_l1(rows, rigorous) : measure_l2(rows, rigorous);
  }

  // The gap without rounding. It leaves the objectives of the latest measure as they are.
  double estimate() {
    const std::tuple kept{level_, primal_, duality_gap_};
    const double gap = measure(false);
    std::tie(level_, primal_, duality_gap_) = kept;
    return gap;
  }

  // Reads the latest measure. The bias of a dual answer is the middle of the most violating pair.
  void write_objectives() {
    if (dual_answer_) {
      if (std::isfinite(level_)) {
        point_.w[0] -= level_;
        for (double& value : made_.values) value -= level_;
      }
      const Assessment rows = problem_.assess(made_.values, point_.beta, team_);
      primal_ = problem_.penalty_product(point_.w, point_.w) / 2 + rows.loss;
      duality_gap_ = rows.fenchel_gap;
      require_finite(duality_gap_);
    }
    require_finite(primal_);
    made_.primal = primal_;
    made_.duality_gap = dual_answer_ ? duality_gap_ : std::fmin(duality_gap_, primal_);
  }

 private:
  double w_at(Index column, Index function) const {
    return point_.w[column * functions_ + function];
  }

  // A row's coefficients for a softmax sum to zero only up to this relative error.
  double row_sum_error(double unit) const {
    return functions_ > 1 ? rounding_of(2 * static_cast<double>(functions_), unit) : 0;
  }

  double intercept_error() const {
    double largest = 0;
    for (Index k = 0; k < functions_; ++k) {
      double size = std::abs(w_at(0, k));
      for (Index j = 1; j < std::ssize(design_.centres()); ++j) {
        size += std::abs(design_.centres()[j] * w_at(j, k));
      }
      largest = std::max(largest, size);
    }
    return 4 * kUnit64 * largest;
  }

  // Each function's sum of beta, and the sum of its sizes.
  void add_up() {
    team_.checkpoint();
    std::vector<CompensatedSum> sums(functions_);
    size_ = 0;
    constexpr Index kRowsInCache = 256;
    for (const Doubles part : {Doubles(point_.beta), Doubles(point_.low)}) {
      for (Index first = 0; first < std::ssize(part); first += kRowsInCache * functions_) {
        const Index end = std::min(std::ssize(part), first + kRowsInCache * functions_);
        for (Index k = 0; k < functions_; ++k) {
          CompensatedSum sum = sums[k];  // a local one stays in registers
          double size = 0;
          for (Index at = first + k; at < end; at += functions_) {
            sum.add(part[at]);
            size += std::abs(part[at]);
          }
          sums[k] = sum;
          size_ += size;
        }
      }
    }
    totals_.clear();
    for (const CompensatedSum& sum : sums) totals_.push_back(sum.bounded());
    totals_error_ = size_ * row_sum_error(point_.low.empty() ? kUnit64 : DoubleDouble::kUnit);
  }

  double imbalance() const {
    double sum = totals_error_;
    for (const Bounded& total : totals_) sum += std::abs(total.value) + total.error;
    return sum;
  }

  // The length of the error in X'beta, if each of its terms has this relative error.
  void bound_sums(double relative) {
    double terms = 0;
    double longest = 0;
    for (Index i = 0; i < design_.rows(); ++i) {
      const double row = std::sqrt(design_.squared_lengths()[i]);
      for (Index k = 0; k < functions_; ++k)
        terms += row * std::abs(point_.beta[i * functions_ + k]);
      longest = std::max(longest, row);
    }
    sums_error_ = relative * terms;
    for (Index k = 0; k < functions_; ++k) {
      made_.sums[k] = design_.bias() == Bias::none ? 0 : totals_[k].value;
    }
    if (!problem_.has_free_bias() || dual_answer_) return;
    balancing_ = imbalance() > 0 ? problem_.loss.balancing_share(imbalance(), size_) : 0;
    sums_error_ += balancing_ * length_of(made_.sums) + imbalance() * longest;
  }

  double bias_sum_error(Index k) const {
    return design_.bias() == Bias::none ? 0 : totals_[k].error + totals_error_;
  }

  void take_w_from_sums() {
    std::copy(made_.sums.begin() + 1, made_.sums.end(), point_.w.begin() + 1);
  }

  // Only differences of f matter to a dual answer, so the centred rows carry these errors.
  void add_errors_of_w(Doubles column_errors) {
    team_.split(design_.rows(), design_.product_cycles(), 1, [&](Index begin, Index end) {
      design_.with_rows([&](auto row_at) {
        for (Index i = begin; i < end; ++i) {
          const auto row = row_at(i);
          for (Index at = 0; at < row.size; ++at) {
            errors_[i] += std::abs(row.values[at]) * column_errors[row.column(at)];
          }
        }
      });
    });
  }

  double measure_l1(const Assessment& rows, bool rigorous) {
    double penalty = 0;
    double excess = 1;
    double violation = 0;
    double earned = 0;  // w'X'beta, at least
    for (Index j = problem_.has_free_bias() ? 1 : 0; j < std::ssize(point_.w); ++j) {
      const double weight = problem_.penalty.weight(j);
      const double w = point_.w[j];
      const double sum = made_.sums[j];
      const double error =
          rigorous ? (j == 0 ? bias_sum_error(0) : sums_error_) + 4 * kUnit64 * std::abs(sum) : 0;
      penalty += weight * std::abs(w);
      earned += w * sum - std::abs(w) * error;
      excess = std::max(excess, (std::abs(sum) + error) / weight);
      violation = std::max(violation, (l1_violation(sum, w, weight) + error) / weight);
    }
    // beta / excess is feasible, and the first bracket is convex in beta.
    Vector shrunk = point_.beta;
    for (double& value : shrunk) value /= excess;
    const Uncertainty uncertainty{.values = errors_.data(), .balancing = balancing_};
    primal_ = penalty + rows.loss;
    duality_gap_ = problem_.assess(made_.values, shrunk, team_, &uncertainty).fenchel_gap +
                   std::max(penalty - earned / excess, 0.0);
    return std::max(kMargin * violation,
                    std::sqrt(share_of(rows.fenchel_gap, primal_ - rows.loss_error)));
  }

  double measure_l2(const Assessment& rows, bool rigorous) {
    const double weight = problem_.penalty.bias_weight;
    double square = 0;
    for (Index at = functions_; at < std::ssize(point_.w); ++at) {
      square += std::pow(point_.w[at] - made_.sums[at], 2);
    }
    double mismatch = std::pow(std::sqrt(square) + (rigorous ? sums_error_ : 0), 2) / 2;
    for (Index k = 0; k < functions_ && !problem_.has_free_bias(); ++k) {
      const double pull = weight * point_.w[k];
      const double error = rigorous ? bias_sum_error(k) + 4 * kUnit64 * std::abs(pull) : 0;
      mismatch += std::pow(std::abs(pull - made_.sums[k]) + error, 2) / (2 * weight);
    }
    primal_ = problem_.penalty_product(point_.w, point_.w) / 2 + rows.loss;
    duality_gap_ = rows.fenchel_gap + mismatch;
    const double objective = primal_ - rows.loss_error;
    const double gap = std::sqrt(share_of(duality_gap_, objective));
    if (!problem_.has_kinks()) return gap;
    const double violation = std::max(rows.highest, -rows.lowest) / problem_.quadratic()->scale();
    return std::min(gap, std::max({kMargin * violation, share_of(rows.fenchel_gap, objective),
                                   std::sqrt(share_of(mismatch, objective))}));
  }

  const Problem& problem_;
  const Design& design_;
  Index functions_;
  bool dual_answer_;
  Certificate& made_;
  Iterate& point_;
  TimedTeam& team_;
  std::vector<Bounded> totals_;  // empty if beta has changed since
  double totals_error_ = 0;      // of all of them together, beyond their own
  double size_ = 0;
  double balancing_ = 0;
  double sums_error_ = 0;  // as a length, without the bias
  Vector errors_;          // of f, by row
  double level_ = 0;
  double primal_ = 0;
  double duality_gap_ = 0;
};

}  // namespace

Certificate certify(const Problem& problem, Iterate point, const Options& options,
                    Arithmetic arithmetic, TimedTeam& team) {
  Certificate made{.point = std::move(point), .exact = arithmetic == Arithmetic::exact};
  Certifier certifier(problem, options, made, team);
  certifier.make_feasible();
  if (!made.exact) {
    certifier.multiply_plainly();
    made.gap = certifier.measure(true);
  }
  if (arithmetic == Arithmetic::as_needed && !(made.gap <= options.tol)) {
    // Exact products pay if rounding is a fair part of the gap, and could be all of the excess.
    const double estimate = certifier.estimate();
    const double doubt = made.gap - estimate;
    made.exact = !(doubt <= options.tol / 4 || estimate - doubt > options.tol);
  }
  if (made.exact) {
    certifier.multiply_exactly();
    made.gap = certifier.measure(true);
  }
  certifier.write_objectives();
  return made;
}

}  // namespace svmcore::linear
