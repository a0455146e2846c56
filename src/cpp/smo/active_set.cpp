#include "smo/active_set.hpp"

#include <utility>

#include "base/tuning.hpp"

namespace svmcore {
namespace {

constexpr const ActiveSetTuning& kTuned = kTuning.active_set;

double share(Index part, Index whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<Index>(whole, 1));
}

}  // namespace

class ActiveSet::Run {
 public:
  Run(ActiveSet& method, const Request& request, double budget)
      : method_(method),
        problem_(method.problem_),
        rows_(method.rows_),
        system_(method.system_),
        request_(request),
        budget_(budget),
        values_(request.values.begin(), request.values.end()),
        best_(values_),
        last_step_(values_.size(), 0.0),
        levels_{request.extremes.level(0), request.extremes.level(1)},
        may_shrink_(request.may_shrink && !method.is_warm()),
        audit_at_(request.float32_error > request.target ? request.float32_error : 0) {}

  Result run() {
    const bool converged = begin() && iterate();
    if (!converged) {
      system_.reset();
      move(index_range(0, problem_.variables()), best_);
    }
    return {std::move(values_), converged, !converged && lacks_precision()};
  }

 private:
  bool is_free(Index v) const { return problem_.is_free(v, values_[v]); }
  double cycles_to_factor(Index size) const {
    return FreeSystem::cycles_to_factor(size, rows_.precision());
  }
  bool lacks_precision() const {
    return request_.may_use_float64 && rows_.precision() == Precision::float32 &&
           refused_falls_ >= kTuned.refused_falls;
  }

  bool begin() {
    std::vector<Index> free = index_range(0, problem_.variables());
    std::erase_if(free, [&](Index v) { return !is_free(v); });
    double mass = 0;
    for (const Index v : free) mass += std::abs(values_[v]);
    if (!(mass > 0)) return false;
    const auto count = static_cast<double>(free.size());
    least_damping_ = kTuned.least_damping * unit_roundoff(rows_.precision()) * std::sqrt(count) *
                     request_.largest_kernel_value;
    if (!method_.is_warm()) {
      const double damping = kTuned.first_damping * request_.extremes.gap() * count / mass;
      return factor(std::move(free), std::max(damping, least_damping_));
    }
    cycles_ = cycles_at_change_ = -system_->cycles();
    std::vector<Index> bounded = system_->loose();
    std::erase_if(bounded, [&](Index v) { return is_free(v); });
    std::erase_if(free, [&](Index v) { return system_->is_loose(v); });
    return change_sets(bounded, free, system_->damping());
  }

  bool iterate() {
    while (cycles() < budget_ && request_.goes_on(take_step())) {
      const std::vector<Index> crossed = crossed_bounds();
      const Violators worst = survey();
      const double gap = worst.extremes().gap();
      if (crossed.empty() && sums_hold()) {
        if (objective_ < best_objective_) best_ = values_;
        best_objective_ = std::min(best_objective_, objective_);
        if (gap <= request_.target) return true;
        if (lacks_precision()) return false;
      }
      const std::vector<Index> wanting = wanting_to_move(worst);
      const double damping = next_damping(std::ssize(crossed), std::ssize(wanting));
      if (gap <= request_.target) age_ = 0;  // momentum would only carry others over their bounds
      if (may_shrink_) shrink(gap, wanting);
      std::vector<double> bounds = take(values_, crossed);
      for (Index k = 0; k < std::ssize(crossed); ++k)
        bounds[k] = std::clamp(bounds[k], problem_.lower[crossed[k]], problem_.upper[crossed[k]]);
      move(crossed, bounds);
      if (!std::isfinite(objective_) || !change_sets(crossed, wanting, damping)) return false;
    }
    return false;
  }

  // The sums are put right when their errors begin to matter, or the rest would be done twice.
  Violators survey() {
    const Query query{.count = std::ssize(system_->loose()) + kTuned.few_changes};
    Violators worst = rows_.survey(query).worst;
    if (!(worst.extremes().gap() < audit_at_)) return worst;
    rows_.restore();
    rows_.audit({levels_, levels_}, std::exchange(audit_at_, 0));
    return rows_.survey(query).worst;
  }

  // Whatever may have to move back stays active.
  void shrink(double gap, std::vector<Index> pinned) {
    for (Index v = 0; v < problem_.variables(); ++v) {
      if (system_->is_loose(v) || values_[v] != best_[v]) pinned.push_back(v);
    }
    rows_.shrink({levels_, levels_}, gap, pinned);
  }

  double cycles() const { return cycles_ + (system_ ? system_->cycles() : 0); }

  // Those nearest to a bound go last. A failed pivot shows that rounding needs more damping.
  bool factor(std::vector<Index> variables, double damping) {
    std::ranges::stable_sort(variables, std::greater{}, [&](Index v) {
      return std::min(values_[v] - problem_.lower[v], problem_.upper[v] - values_[v]);
    });
    if (variables.empty() || std::ssize(variables) > method_.largest_size()) return false;
    for (Index attempt = 0; attempt < kTuned.attempts && !method_.deadline_.reached(); ++attempt) {
      cycles_ = cycles();
      system_.emplace(problem_, rows_, damping, method_.deadline_, method_.team_);
      if (system_->loosen(variables)) {
        cycles_at_change_ = cycles();
        return true;
      }
      least_damping_ = damping *= kTuned.rise;
    }
    return false;
  }

  bool change_sets(Indices to_hold, Indices to_loosen, double damping) {
    std::vector<bool> held(problem_.variables(), false);
    for (const Index v : to_hold) held[v] = true;
    std::vector<Index> loose = system_->loose();
    std::erase_if(loose, [&](Index v) { return held[v]; });
    loose.insert(loose.end(), to_loosen.begin(), to_loosen.end());
    const Index grown = system_->size() + std::ssize(to_hold) + std::ssize(to_loosen);
    const bool extends = damping == system_->damping() && grown <= method_.largest_size() &&
                         share(grown, std::ssize(loose)) < kTuned.most_growth;
    return (extends && system_->loosen(to_loosen) && system_->hold(to_hold)) ||
           factor(std::move(loose), damping);
  }

  // While variables drift to their bounds, more are held than come loose, and the damping may fall
  // once its factor has been put to use. If it is too low, steps overshoot, and the sets swing.
  double next_damping(Index crossed, Index wanting) {
    const Index loose = std::ssize(system_->loose());
    const Index changes = crossed + wanting;
    const bool swings = (share(wanting, last_wanting_) > kTuned.swinging_growth &&
                         share(wanting, loose) > kTuned.swinging_share) ||
                        (objective_ > last_objective_ && changes >= last_changes_ && changes > 0);
    last_wanting_ = wanting;
    last_changes_ = changes;
    last_objective_ = objective_;
    swings_ = swings ? swings_ + 1 : 0;
    age_ = swings ? 0 : age_ + 1;

    const double damping = system_->damping();
    if (swings_ == kTuned.swings) {
      swings_ = 0;
      return kTuned.rise * damping;
    }
    const double used = cycles() - cycles_at_change_;
    if (swings || used < kTuned.use_per_factor * cycles_to_factor(loose)) return damping;
    const double fall =
        std::clamp(share(changes, loose) / kTuned.usual_changes, kTuned.steepest_fall, kTuned.fall);
    if (kTuned.fall * damping >= least_damping_) return std::max(fall * damping, least_damping_);
    ++refused_falls_;
    cycles_at_change_ = cycles();
    return damping;
  }

  // Less their group's level.
  std::vector<double> gradients_of(Indices variables) {
    const Query query{.count = 1, .watched = {variables.begin(), variables.end()}};
    std::vector<double> gradients = rows_.survey(query).watched_gradients;
    for (Index k = 0; k < std::ssize(variables); ++k)
      gradients[k] -= levels_[problem_.group_of(variables[k])];
    return gradients;
  }

  // The objective changes by the mean of the two slopes.
  void move(Indices variables, Doubles values) {
    std::vector<Index> moved;
    std::vector<double> amounts;
    for (Index k = 0; k < std::ssize(variables); ++k) {
      if (values[k] == values_[variables[k]]) continue;
      moved.push_back(variables[k]);
      amounts.push_back(values[k] - std::exchange(values_[variables[k]], values[k]));
    }
    if (moved.empty()) return;
    const std::vector<double> before = gradients_of(moved);
    rows_.apply(moved, take(values_, moved));
    const std::vector<double> after = gradients_of(moved);
    for (Index k = 0; k < std::ssize(moved); ++k) {
      const int group = problem_.group_of(moved[k]);
      objective_ += amounts[k] * ((before[k] + after[k]) / 2 + levels_[group]);
      missing_[group] -= amounts[k];
    }
    cycles_ += static_cast<double>(std::ssize(moved) * rows_.active_rows()) *
               rows_.resources().cycles_per_pair;
  }

  std::array<double, 2> mean_by_group(Doubles by_loose, std::array<double, 2> sums = {}) const {
    std::array<double, 2> counts{};
    for (Index k = 0; k < std::ssize(by_loose); ++k) {
      const int group = problem_.group_of(system_->loose()[k]);
      sums[group] += by_loose[k];
      ++counts[group];
    }
    return {sums[0] / std::max(counts[0], 1.0), sums[1] / std::max(counts[1], 1.0)};
  }

  // The damping pulls towards the last step, times Nesterov's momentum. Returns the variables.
  Index take_step() {
    const std::vector<Index>& loose = system_->loose();
    const Index count = std::ssize(loose);
    const double damping = system_->damping();
    const double momentum = std::min(share(age_, age_ + 2), kTuned.most_momentum);
    std::vector<double> gradients = gradients_of(loose);
    for (Index k = 0; k < count; ++k) gradients[k] -= damping * momentum * last_step_[loose[k]];
    const std::vector<double> step = system_->step(gradients, missing_);

    // What rounding has left of each group's sum is shared out.
    const std::array excess = mean_by_group(step, {-missing_[0], -missing_[1]});
    if (!std::isfinite(excess[0] + excess[1])) return count;
    std::vector<double> values = take(values_, loose);
    for (Index k = 0; k < count; ++k) values[k] += step[k] - excess[problem_.group_of(loose[k])];
    move(loose, values);

    gradients = gradients_of(loose);
    for (Index k = 0; k < count; ++k)
      gradients[k] += damping * (step[k] - momentum * last_step_[loose[k]]);
    const std::array shifts = mean_by_group(gradients);
    for (int group = 0; group < 2; ++group) levels_[group] += shifts[group];
    std::ranges::fill(last_step_, 0.0);
    for (Index k = 0; k < count; ++k) last_step_[loose[k]] = step[k];
    return count;
  }

  // A group without loose variables cannot have its sum put right.
  bool sums_hold() const {
    std::array<double, 2> mass{};
    for (const Index v : system_->loose()) mass[problem_.group_of(v)] += std::abs(values_[v]);
    return std::abs(missing_[0]) <= kTuned.sum_error * mass[0] &&
           std::abs(missing_[1]) <= kTuned.sum_error * mass[1];
  }

  std::vector<Index> crossed_bounds() const {
    std::vector<Index> crossed = system_->loose();
    std::erase_if(crossed, [&](Index v) {
      return values_[v] >= problem_.lower[v] && values_[v] <= problem_.upper[v];
    });
    return crossed;
  }

  std::vector<Index> wanting_to_move(const Violators& worst) const {
    const Index most = std::ssize(system_->loose()) / kTuned.loose_per_new + kTuned.few_changes;
    std::vector<Index> wanting;
    worst.worst_first([&](const Candidate& candidate) {
      const Index v = candidate.variable;
      const double excess = candidate.gradient - levels_[problem_.group_of(v)];
      const double pull = values_[v] > problem_.lower[v] ? excess : -excess;
      if (!system_->is_loose(v) && pull > request_.target / 4) wanting.push_back(v);
      return std::ssize(wanting) < most;
    });
    return wanting;
  }

  ActiveSet& method_;
  const Problem& problem_;
  Rows& rows_;
  std::optional<FreeSystem>& system_;
  const Request& request_;
  double budget_;  // in cycles

  std::vector<double> values_;
  std::vector<double> best_;  // of the feasible points so far
  std::vector<double> last_step_;
  std::array<double, 2> levels_;
  std::array<double, 2> missing_{};  // from each group's sum
  double objective_ = 0;             // less its value at the start, like the next two
  double best_objective_ = 0;
  double last_objective_ = kInfinity;
  bool may_shrink_;
  double audit_at_;  // a gap

  double least_damping_ = 0;
  Index refused_falls_ = 0;
  Index last_changes_ = 0;
  Index last_wanting_ = std::numeric_limits<Index>::max();
  Index swings_ = 0;             // in a row
  Index age_ = 0;                // of the momentum
  double cycles_ = 0;            // without those of the present system
  double cycles_at_change_ = 0;  // of the damping
};

ActiveSet::ActiveSet(const Problem& problem, Rows& rows, Deadline deadline, Team& team)
    : problem_(problem), rows_(rows), deadline_(deadline), team_(team) {}

// After a failure, rounds must first do as much work again as has been done so far.
ActiveSet::Result ActiveSet::run(const Request& request, const Pace& pace, Index free) {
  const double budget = kTuned.patience * cold_cycles(free);
  Result result = Run(*this, request, budget).run();
  if (!result.converged && !result.lacks_precision) cycles_in_vain_ = 2 * pace.spent() + budget;
  return result;
}

Index ActiveSet::largest_size() const {
  return FreeSystem::largest_size(rows_.resources().bytes, rows_.precision());
}

double ActiveSet::cold_cycles(Index free) const {
  if (free > largest_size()) return kInfinity;
  const double pass =
      static_cast<double>(free * rows_.active_rows()) * rows_.resources().cycles_per_pair;
  return kTuned.usual_factors * FreeSystem::cycles_to_factor(free, rows_.precision()) +
         kTuned.usual_iterations * pass;
}

// It waits while the free variables still change in number, since each costs it so much.
bool ActiveSet::pays(const Pace& pace, Index free, double target) const {
  if (free < kTuned.fewest_free) return false;
  const double cycles = cold_cycles(free) * (is_warm() ? kTuned.warm_share : 1);
  if (!(pace.spent() > kTuned.spent_first * cycles + cycles_in_vain_)) return false;
  const auto [fewest, most] = pace.free_variables_since(kTuned.lately);
  const bool settled = cold_cycles(most) - cold_cycles(fewest) < kTuned.unsettled * pace.spent();
  return (settled || is_warm()) && pace.cycles_left(target) > kTuned.saved * cycles;
}

}  // namespace svmcore
