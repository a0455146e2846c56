// Dual coordinate descent with shrinking, for quadratic losses and the squared penalty.
//
// One coefficient at a time goes to its best value, and w = X'beta follows it. A free bias would
// tie the coefficients together by sum beta = 0. Instead the bias is the multiplier of an augmented
// Lagrangian: b = b0 + stiffness sum beta, and b0 moves to b after each sweep.

#include "base/knob.hpp"
#include "linear/problem.hpp"

namespace svmcore::linear {
namespace {

constexpr Index kPassesBeforeJudging = 20;
constexpr Index kMostPasses = 300;
constexpr Index kPassesPerReview = 10;  // after which the rows set aside are looked at again

class CoordinateDescent {
 public:
  CoordinateDescent(Run& run, Iterate& point)
      : run_(run),
        design_(run.problem.design),
        loss_(*run.problem.quadratic()),
        point_(point),
        squares_(design_.rows()) {
    design_.with_rows([&](auto row_at) {
      for (Index i = 0; i < design_.rows(); ++i) {
        const auto row = row_at(i);
        double sum = 0;
        for (Index at = 1; at < row.size; ++at) sum += double{row.values[at]} * row.values[at];
        squares_[i] = sum;
      }
    });
    const double mean =
        std::reduce(squares_.begin(), squares_.end()) / static_cast<double>(design_.rows());
    require(std::isfinite(mean), "the objective overflows float64: scale X and y, or lower C");
    stiffness_ = run.problem.has_free_bias() ? (mean > 0 ? KNOB("ST", 0.05) * mean : 1)
                                             : 1 / run.problem.penalty.bias_weight;
    const double bias_part = design_.bias() == Bias::none ? 1e-300 : stiffness_;
    for (double& square : squares_) square += bias_part;
    if (design_.bias() == Bias::none) stiffness_ = 0;
    point_.beta.resize(design_.rows(), 0.0);
    excess_ = std::reduce(point_.beta.begin(), point_.beta.end());
  }

  bool solve() {
    const Options& options = run_.options;
    double wanted = options.dual_answer ? options.tol / 2 : options.tol * loss_.scale();
    double violation = loss_.scale();
    double earlier_violation = kInfinity;
    Index visits = 0;
    Index reviewed = 0;
    recall_all();
    for (Index passes = 0;;) {
      // A step is a full pass's worth of visits, however many sweeps over few rows that takes.
      if (visits >= passes * design_.rows()) {
        if (passes % kPassesBeforeJudging == 0 && passes > 0) {
          const bool slow = violation > earlier_violation / 2 || passes >= kMostPasses;
          if (slow && KNOB("GIVEUP", 1) > 0) return false;
          earlier_violation = violation;
        }
        if (!run_.may_step(violation / loss_.scale(), point_.beta)) return true;
        ++passes;
      }
      visits += std::ssize(active_) + 16;
      const bool complete = complete_;
      violation = sweep(complete && reviewed == 0 ? kInfinity : violation);
      if (KNOB("TRACE", 0) > 1)
        printf("  passes %ld active %ld viol %g excess %g\n", passes, std::ssize(active_),
               violation, excess_);
      if (reviewed == 0) reviewed = 1;
      if (violation <= wanted) {
        if (run_.accepts(point_)) return true;
        if (KNOB("TRACE", 0) > 0) printf("refused %g\n", run_.certificate.gap);
        visits += design_.rows();
        if (!recall_violators(run_.certificate.values, wanted)) {
          wanted = violation * std::clamp(0.7 * options.tol / run_.certificate.gap, 0.01, 0.7);
        }
        reviewed = passes;
      } else if (passes >= reviewed + kPassesPerReview) {
        recall_all();
        reviewed = passes;
      }
    }
  }

 private:
  void recall_all() {
    active_.clear();
    for (Index i = 0; i < design_.rows(); ++i) {
      if (loss_.cost(i) > 0) active_.push_back(i);
    }
    complete_ = true;
  }

  // Brings back the rows that were wrongly set aside, and says whether any matters.
  bool recall_violators(Doubles values, double wanted) {
    std::vector<bool> active(design_.rows(), false);
    for (const Index i : active_) active[i] = true;
    bool matters = false;
    for (Index i = 0; i < design_.rows(); ++i) {
      const auto [rising, falling] = loss_.dual_slopes(i, values[i], point_.beta[i]);
      const double violation = std::max(-rising, falling);
      if (active[i] || violation < -10 * wanted) continue;
      active_.push_back(i);
      matters = matters || violation > wanted;
    }
    return matters;
  }

  void shuffle() {
    for (Index k = std::ssize(active_); k > 1; --k) {
      const auto pick = ((scramble(++draws_) >> 32U) * static_cast<std::uint64_t>(k)) >> 32U;
      std::swap(active_[k - 1], active_[pick]);
    }
  }

  // Visits the active rows in random order, and returns their worst violation. Those that are
  // satisfied by more than `margin` are set aside.
  double sweep(double margin) {
    shuffle();
    double* w = point_.w.data();
    double worst = 0;
    const double drift = run_.problem.has_free_bias() ? stiffness_ * excess_ : 0;
    w[0] += drift;
    Index kept = 0;
    design_.with_rows([&](auto row_at) {
      const Index count = std::ssize(active_);
      for (Index k = 0; k < count; ++k) {
        if (k + 2 < count) row_at(active_[k + 2]).prefetch();
        if (k % 256 == 255) run_.team.checkpoint();
        const Index i = active_[k];
        const auto row = row_at(i);
        const double value = row.dot(w);
        double& beta = point_.beta[i];
        const auto [rising, falling] = loss_.dual_slopes(i, value, beta);
        const double violation = std::max(-rising, falling);
        if (violation < -KNOB("SHR", 1) * margin) continue;
        active_[kept++] = i;
        if (violation <= 0) continue;
        worst = std::max(worst, violation);
        const double best = loss_.dual_step(i, value, beta, squares_[i]);
        const double change = best - beta;
        const double bias = w[0];
        row.add_to(change, w);
        w[0] = bias + stiffness_ * change;
        excess_ += change;
        beta = best;
      }
    });
    active_.resize(kept);
    complete_ = false;
    return std::max(worst, std::abs(drift));
  }

  Run& run_;
  const Design& design_;
  const QuadraticLoss& loss_;
  Iterate& point_;
  Vector squares_;  // by how much a row's value rises with its own coefficient
  std::vector<Index> active_;
  double stiffness_ = 0;
  double excess_ = 0;  // sum beta
  bool complete_ = false;
  std::uint64_t draws_ = 0;
};

}  // namespace

bool descend_by_coordinates(Run& run, Iterate& point) {
  return CoordinateDescent(run, point).solve();
}

}  // namespace svmcore::linear
