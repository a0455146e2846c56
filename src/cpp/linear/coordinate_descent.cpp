// Dual coordinate descent with shrinking, for quadratic losses and the squared penalty.
//
// One coefficient at a time goes to its best value, and w = X'beta follows it. A free bias would
// tie the coefficients together by sum beta = 0. Instead the bias is the multiplier of an augmented
// Lagrangian: b = b0 + stiffness sum beta, and b0 moves to b before each sweep.

#include "linear/problem.hpp"

namespace svmcore::linear {
namespace {

constexpr double kStiffness = 0.02;  // times the mean squared length of a row
constexpr Index kPassesPerReview = 10;
constexpr Index kMostPasses = 300;
constexpr double kOutstanding = 0.25;  // of the worst violation

// The violations that one sweep met.
struct Violations {
  double worst = 0;
  double sum = 0;
  double duality_gap = 0;  // their share of it, if the loss is squared
  Index count = 0;

  // Rows that are satisfied by more than this are unlikely to matter soon.
  double margin() const {
    return count > 0 ? std::min(worst, 3 * sum / static_cast<double>(count)) : kInfinity;
  }
};

class CoordinateDescent {
 public:
  CoordinateDescent(Run& run, Iterate& point)
      : run_(run),
        design_(run.problem.design),
        loss_(*run.problem.quadratic()),
        point_(point),
        squares_(design_.squared_lengths()) {
    const double mean =
        std::reduce(squares_.begin(), squares_.end()) / static_cast<double>(design_.rows());
    require_finite(mean);
    if (design_.bias() == Bias::free) stiffness_ = mean > 0 ? kStiffness * mean : 1;
    if (design_.bias() == Bias::penalised) stiffness_ = 1 / run.problem.penalty.bias_weight;
    point_.beta.resize(design_.rows(), 0.0);
    excess_ = std::reduce(point_.beta.begin(), point_.beta.end());
  }

  bool solve() {
    const Options& options = run_.options;
    const bool smooth = !loss_.has_kinks() && !options.dual_answer;
    const double unit = options.dual_answer ? 2 : 1 / loss_.scale();
    double wanted = options.tol;
    double gap = 1;
    Violations met;
    recall_all();
    // A step is a full pass's worth of visits, however many sweeps over few rows that takes.
    for (Index passes = 0;;) {
      if (visits_ >= passes * design_.rows()) {
        if (passes > 0 && passes % kPassesPerReview == 0) {
          if (is_too_slow(passes)) return false;
          recall_all();
        }
        if (!run_.may_step(gap, point_.beta)) return true;
        ++passes;
      }
      met = sweep(met.margin());
      gap = met.worst * unit;
      if (smooth && gained_ > 0) gap = std::min(gap, 1.5 * std::sqrt(met.duality_gap / gained_));
      least_gap_ = std::min(least_gap_, gap);
      if (gap > wanted) {
        revisit_outstanding(met.worst);
        continue;
      }
      if (run_.accepts(point_)) return true;
      visits_ += design_.rows();
      if (!recall_violators(run_.certificate.values, met.worst)) {
        wanted = gap * std::clamp(0.7 * options.tol / run_.certificate.gap, 0.01, 0.7);
      } else {
        least_gap_ = judged_gap_ = kInfinity;
      }
    }
  }

 private:
  // Whether the gap has failed to halve in two reviews.
  bool is_too_slow(Index passes) {
    if (passes % (2 * kPassesPerReview) != 0) return false;
    const bool stuck = !(least_gap_ < std::min(judged_gap_, 2.0) / 2);
    judged_gap_ = least_gap_;
    return (stuck && std::isfinite(least_gap_)) || passes >= kMostPasses;
  }

  void recall_all() {
    active_.clear();
    for (Index i = 0; i < design_.rows(); ++i) {
      if (loss_.cost(i) > 0) active_.push_back(i);
    }
  }

  // Brings back the rows that were wrongly set aside, and says whether any is worse than `level`.
  bool recall_violators(Doubles values, double level) {
    std::vector<bool> active(design_.rows(), false);
    for (const Index i : active_) active[i] = true;
    bool matters = false;
    for (Index i = 0; i < design_.rows(); ++i) {
      const double violation = violation_at(i, values[i]);
      if (active[i] || violation < -0.01 * loss_.scale()) continue;
      active_.push_back(i);
      matters = matters || violation > level;
    }
    return matters;
  }

  // Negative for a row at a bound that it is pressed against.
  double violation_at(Index i, double value) const {
    const auto [rising, falling] = loss_.dual_slopes(i, value, point_.beta[i]);
    return std::max(-rising, falling);
  }

  void shuffle(std::vector<Index>& rows) {
    for (Index k = std::ssize(rows); k > 1; --k) {
      const auto pick = ((scramble(++draws_) >> 32U) * static_cast<std::uint64_t>(k)) >> 32U;
      std::swap(rows[k - 1], rows[pick]);
    }
  }

  // Optimises each of `rows` in random order, and calls note(i, its violation before).
  template <class Note>
  void visit(std::vector<Index>& rows, Note note) {
    shuffle(rows);
    double* w = point_.w.data();
    const Index count = std::ssize(rows);
    visits_ += count + 8;
    design_.with_rows([&](auto row_at) {
      for (Index k = 0; k < count; ++k) {
        if (k + 2 < count) row_at(rows[k + 2]).prefetch();
        if (k % 256 == 255) run_.team.checkpoint();
        const Index i = rows[k];
        const auto row = row_at(i);
        const double value = row.dot(w);
        const double violation = violation_at(i, value);
        note(i, violation);
        if (violation <= 0) continue;
        const double self = std::max(squares_[i] + stiffness_, 1e-300);
        const double best = loss_.dual_step(i, value, point_.beta[i], self);
        const double change = best - point_.beta[i];
        const double bias = w[0];
        row.add_to(change, w);
        w[0] = bias + stiffness_ * change;
        excess_ += change;
        gained_ += std::abs(change) * violation / 2;
        point_.beta[i] = best;
      }
    });
  }

  // Visits the active rows, and sets aside those that are satisfied by more than `margin`.
  Violations sweep(double margin) {
    const double drift = design_.bias() == Bias::free ? stiffness_ * excess_ : 0;
    point_.w[0] += drift;
    Violations met{.worst = std::abs(drift)};
    Index kept = 0;
    violations_.resize(active_.size());
    visit(active_, [&](Index i, double violation) {
      if (violation < -margin) return;
      violations_[kept] = violation;
      active_[kept++] = i;
      if (violation <= 0) return;
      met.worst = std::max(met.worst, violation);
      met.sum += violation;
      met.duality_gap += loss_.cost(i) * violation * violation;
      ++met.count;
    });
    active_.resize(kept);
    // If no active row resists the bias, the rows that would are among those set aside.
    if (met.count == 0 && drift != 0) {
      recall_all();
      violations_.assign(active_.size(), 0.0);
    }
    return met;
  }

  // A few rows that are nearly alike converge far more slowly than the rest. Extra visits to them
  // alone spare sweeps over all.
  void revisit_outstanding(double worst) {
    outstanding_.clear();
    for (Index k = 0; k < std::ssize(active_); ++k) {
      if (violations_[k] > kOutstanding * worst) outstanding_.push_back(active_[k]);
    }
    const Index affordable = std::ssize(active_) / (4 * std::ssize(outstanding_) + 32);
    for (Index round = 0; round < affordable && worst > 0; ++round) {
      double left = 0;
      visit(outstanding_, [&](Index, double violation) { left = std::max(left, violation); });
      if (left < worst / 20) break;
    }
  }

  Run& run_;
  const Design& design_;
  const QuadraticLoss& loss_;
  Iterate& point_;
  Doubles squares_;
  std::vector<Index> active_;
  Vector violations_;  // of the active rows, at their last sweep
  std::vector<Index> outstanding_;
  double stiffness_ = 0;
  double excess_ = 0;  // sum beta
  double gained_ = 0;  // roughly the rise of the dual objective, and so its value
  double least_gap_ = kInfinity;
  double judged_gap_ = kInfinity;
  Index visits_ = 0;
  std::uint64_t draws_ = 0;
};

}  // namespace

bool descend_by_coordinates(Run& run) { return CoordinateDescent(run, run.standing.point).solve(); }

}  // namespace svmcore::linear
