#include "smo/outer_loop.hpp"

#include <optional>
#include <utility>

#include "base/tuning.hpp"
#include "smo/active_set.hpp"
#include "smo/noise.hpp"
#include "smo/own_rounds.hpp"
#include "smo/pace.hpp"

namespace svmcore {
namespace {

constexpr const OuterLoopTuning& kLoop = kTuning.outer;
constexpr const StallTuning& kStall = kTuning.stall;
constexpr auto kOverflow = "the fit overflows float64: scale the features and targets, or lower C";

Index built_in_step_limit(Index rows) {
  const Index few = std::min(rows, kStall.small_rows);
  return kStall.steps_per_entry * few * few + kStall.steps_per_row * rows;
}

class OuterLoop {
 public:
  OuterLoop(const Problem& problem, std::vector<double> start, Rows& rows,
            const SolverOptions& options, Monitor& monitor, Team& team)
      : problem_(problem),
        rows_(rows),
        own_rounds_(rows.own_rounds()),
        options_(options),
        monitor_(monitor),
        team_(team),
        deadline_{&monitor, options.deadline},
        values_(std::move(start)),
        noise_(values_),
        sets_(problem, values_, rows, options.tiles, team),
        active_set_(problem, rows, deadline_, team),
        step_limit_(options.max_iter >= 0 ? options.max_iter : built_in_step_limit(problem.rows)) {
    for (const double p : problem.linear) largest_linear_ = std::max(largest_linear_, std::abs(p));
  }

  Solved run() {
    try {
      return finish(iterate());
    } catch (const Overdue&) {
      report_.status = monitor_.stop_requested() ? Status::stopped : Status::max_time;
      report_.gap = gap();
      report_.precision = rows_.precision();
      return {std::move(values_), {}, extremes_, extremes_, report_};
    }
  }

 private:
  using Kind = WorkingSets::Kind;

  double gap() const { return extremes_.gap(); }

  double tolerance() const {
    const double unit = problem_.relative_to_margin ? std::max(extremes_.margin(), 0.0) : 1.0;
    return options_.tol * problem_.tolerance_scale * unit;
  }

  // Returns why it ended. That is "rounding" where it did all that it could: `finish` then judges.
  Status iterate() {
    for (;;) {
      measure_gap();
      if (gap() <= (audited_ ? target() : kLoop.headroom * target())) {
        if (confirm_optimum()) return Status::rounding;
      } else if (const std::optional<Status> limit = limit_reached()) {
        return *limit;
      } else if (repeating_ && active_set_.pays(pace_, sets_.free_variables(), target())) {
        run_active_set();
      } else if (!run_round() || float32_is_exhausted() || has_stalled()) {
        if (!move_to_float64()) settle_for(2 * gap());
      }
    }
  }

  bool margin_vanishes() const {
    return problem_.relative_to_margin &&
           extremes_.margin() <= kStall.least_margin * noise_.of_level();
  }

  // The gap at which to stop. It lies inside the tolerance by the errors that the last audit left,
  // and by those of anyone who checks it in float64, as far as there is room for them.
  double target() const {
    if (margin_vanishes()) return std::max(kStall.least_margin * noise_.of_level(), least_gap_);
    const double room = tolerance() * (1 - 1e-3);
    return std::max(
        {room - audit_error_ - noise_.of_level(), kLoop.least_target * room, least_gap_});
  }

  Index rounds_without_progress() const { return report_.rounds - best_round_; }

  bool has_stalled() const {
    return gap() < kStall.resolutions * noise_.of_variables() &&
           rounds_without_progress() > kStall.rounds + best_round_ / 4;
  }

  void settle_for(double gap) {
    least_gap_ = gap;
    best_round_ = report_.rounds;
  }

  void measure_gap() {
    extremes_ = sets_.find_violators();
    if (const JointStep::Retreat back = sets_.retreat(); !back.variables.empty()) {
      for (Index k = 0; k < std::ssize(back.variables); ++k)
        set_value(back.variables[k], back.values[k]);
      rows_.apply(back.variables, back.values);
      extremes_ = sets_.find_violators();
    }
    if (std::exchange(widened_, false)) pace_.widen_to(gap());
    if (gap() < kStall.progress * best_gap_) {
      best_gap_ = gap();
      best_round_ = report_.rounds;
      vain_whole_tiles_ = 0;
    }
  }

  // A small gap is final only once every row has been surveyed, and in float64.
  bool confirm_optimum() {
    if (restore()) {
      if (audits_ > 0 || !options_.audit) return false;
      measure_gap();
      if (gap() <= kLoop.audit_within * target()) audit();
      return false;
    }
    if (audited_ || !options_.audit) return true;
    audit();
    return false;
  }

  // The audit picks rows by their distance from the level, and so is repeated if it moves that.
  void audit() {
    fetch_values();
    cancel_sum();
    for (bool level_moved = true; level_moved; ++audits_) {
      const Extremes before = extremes_;
      const double wanted = std::max({tolerance(), target(), gap()});
      proved_ = rows_.audit(extremes_, wanted);
      measure_gap();
      level_moved = std::abs(extremes_.level(0) - before.level(0)) > wanted ||
                    std::abs(extremes_.level(1) - before.level(1)) > wanted;
      level_moved = level_moved && gap() <= wanted && audits_ < kStall.most_audits;
    }
    audit_error_ = proved_.gap() - gap();
    audited_ = widened_ = true;
  }

  // Where the variables must add up to zero, the free one that disturbs the gradients least takes
  // up what the steps' rounding has left over. Far from the origin, a linear kernel would magnify
  // it.
  void cancel_sum() {
    const Index v = noise_.last_tile().finest_variable;
    if (problem_.groups() == 2 || problem_.totals[0] != 0 || v < 0) return;
    CompensatedSum sum;
    for (const double value : values_) sum.add(value);
    const double moved = values_[v] - sum.value().high;
    // ActiveSet may have put it on a bound since its tile was solved.
    if (moved == values_[v] || !problem_.is_free(v, values_[v]) || !problem_.is_free(v, moved))
      return;
    values_[v] = moved;
    rows_.apply({&v, 1}, {&moved, 1});
  }

  bool restore() {
    if (!rows_.restore()) return false;
    widened_ = true;
    best_gap_ = kInfinity;
    return true;
  }

  std::optional<Status> limit_reached() {
    if (report_.iterations >= step_limit_) {
      return options_.max_iter >= 0 ? Status::max_iter : Status::work_limit;
    }
    const bool searching =
        problem_.relative_to_margin && gap() > extremes_.margin() && options_.max_iter < 0;
    if (searching &&
        report_.iterations > kStall.margin_steps + kStall.margin_steps_per_row * problem_.rows)
      return Status::work_limit;
    if (audits_ > kStall.most_audits) return Status::rounding;
    const bool runs_away =
        largest_linear_ > 0 && noise_.of_level() > kStall.runaway * largest_linear_;
    if (runs_away && rounds_without_progress() > kStall.runaway_rounds) return Status::rounding;
    if (report_.rounds == 0) return std::nullopt;  // one round makes a model that can predict
    if (monitor_.stop_requested()) return Status::stopped;
    if (std::isfinite(options_.deadline)) {
      if (report_.rounds % kLoop.rounds_between_estimates == 1)
        seconds_to_finish_ = rows_.seconds_to_restore();
      if (monitor_.seconds() + seconds_to_finish_ >= options_.deadline) return Status::max_time;
    }
    return std::nullopt;
  }

  bool float32_is_exhausted() const {
    if (!options_.may_use_float64 || rows_.precision() == Precision::float64) return false;
    const auto& limits = kStall.float32;
    const double error = noise_.of_float32();
    const bool stagnant = rounds_without_progress() > std::max(limits.rounds, best_round_) &&
                          gap() < limits.errors * error;
    return error > std::max(limits.tolerances * tolerance(), limits.share_of_gap * gap()) ||
           stagnant || vain_whole_tiles_ > limits.whole_tiles ||
           audits_ >= kStall.audits_in_float32;
  }

  bool move_to_float64() {
    if (!options_.may_use_float64 || rows_.precision() == Precision::float64) return false;
    rows_.use_float64();
    best_round_ = report_.rounds;
    audited_ = false;
    return true;
  }

  std::vector<InnerResult> solve_tiles(const std::vector<WorkingSet>& sets, double inner_target) {
    const InnerTuning& inner = kTuning.inner;
    const Index per_variable = sets_.kind() == Kind::all_active_rows
                                   ? inner.steps_per_variable_if_whole
                                   : inner.steps_per_variable;
    const Index steps_left = step_limit_ - report_.iterations;
    TileRound round{problem_, values_, sets, extremes_};
    for (Index k = 0; k < std::ssize(sets); ++k) {
      const Index steps = per_variable * std::ssize(sets[k].variables) + inner.extra_steps;
      round.limits.push_back(
          {inner_target, std::min(steps, (steps_left + k) / std::ssize(sets)), deadline_});
    }
    return rows_.solve_tiles(round, team_);
  }

  void set_value(Index variable, double value) {
    noise_.note_move(std::exchange(values_[variable], value), value);
  }

  Moves adopt(const std::vector<WorkingSet>& sets, const std::vector<InnerResult>& results) {
    for (const InnerResult& result : results) {
      noise_.note_tile(result.scales);
      report_.iterations += result.steps;
    }
    Moves moves = adopt_results(problem_, sets, results, values_, team_);
    noise_.note_moves(moves.change);
    for (const double value : moves.after)
      require(std::isfinite(value * noise_.largest_kernel_value()), kOverflow);
    return moves;
  }

  bool one_tile_holds_all() {
    if (own_rounds_ != nullptr) return own_rounds_->one_tile_holds_all();
    return sets_.kind() == Kind::all_active_rows;
  }

  double target_for_tiles() {
    const double lowest = std::min(noise_.last_tile().finest_resolution, gap() / 2);
    const bool unit_unknown = problem_.relative_to_margin && gap() > extremes_.margin();
    if (one_tile_holds_all() && !unit_unknown) {
      const double resolved = rows_.precision() == Precision::float32 ? kLoop.resolved_in_float32
                                                                      : kLoop.resolved_in_float64;
      return std::max(
          {resolved * gap(), kLoop.whole_tile_of_target * kLoop.headroom * target(), lowest});
    }
    TileDepth depth = kLoop.violators_depth;
    if (sets_.kind() == Kind::neighbourhoods) depth = kLoop.neighbourhood_depth;
    if (sets_.kind() == Kind::sample) depth = kLoop.sample_depth;
    return std::max({depth.of_gap * gap(), depth.of_target * target(), lowest});
  }

  void fetch_values() {
    if (own_rounds_ != nullptr) std::ranges::copy(own_rounds_->values(), values_.begin());
  }

  bool order_round() {
    vain_whole_tiles_ += one_tile_holds_all() ? 1 : 0;
    const OwnRounds::Outcome outcome = own_rounds_->run(
        {target_for_tiles(), step_limit_ - report_.iterations, options_.shrinking, deadline_});
    noise_.note_tile(outcome.scales);
    noise_.note_moves(outcome.change);
    require(std::isfinite(outcome.change.mass * noise_.largest_kernel_value()), kOverflow);
    report_.iterations += outcome.steps;
    ++report_.rounds;
    if (outcome.moved == 0) return false;
    audited_ = false;
    publish_progress(outcome.steps);
    return true;
  }

  // Returns false if no variable could move.
  bool run_round() {
    if (own_rounds_ != nullptr) return order_round();
    const double inner_target = target_for_tiles();
    const std::vector<WorkingSet> sets =
        sets_.choose(inner_target, step_limit_ - report_.iterations);
    const std::vector<InnerResult> results = solve_tiles(sets, inner_target);
    const Index steps_before = report_.iterations;
    Moves moves = adopt(sets, results);
    ++report_.rounds;
    vain_whole_tiles_ += sets_.kind() == Kind::all_active_rows ? 1 : 0;
    if (moves.variables.empty()) return false;
    repeating_ = repeats(moves, report_.iterations - steps_before);
    if (repeating_) {
      pace_.record(cycles_of(sets, results, moves.size()), gap(), sets_.free_variables());
    }
    // The gradients are still those of the survey, so they go with its extremes.
    if (options_.shrinking && sets_.may_shrink()) {
      rows_.shrink(extremes_, kLoop.shrink_slack * gap(), moves.variables);
    }
    rows_.apply(moves.variables, moves.after);
    sets_.record(sets, std::move(moves));
    audited_ = false;
    publish_progress(report_.iterations - steps_before);
    return true;
  }

  // Whether a round has mostly moved free variables again. Only such rounds can ActiveSet save, and
  // only they show the pace: until then the gap may stand still while the fit gets on.
  static bool repeats(const Moves& moves, Index steps) {
    const ActiveSetTuning& tuning = kTuning.active_set;
    const Index counted = std::max(moves.size(), steps / tuning.steps_per_move);
    return static_cast<double>(moves.size() - moves.were_free) <
           tuning.new_share * static_cast<double>(counted);
  }

  double cycles_of(const std::vector<WorkingSet>& sets, const std::vector<InnerResult>& results,
                   Index moved) {
    const Rows::Resources costs = rows_.resources();
    double cycles = static_cast<double>(moved * rows_.active_rows()) * costs.cycles_per_pair;
    for (Index k = 0; k < std::ssize(sets); ++k) {
      const Index size = std::ssize(sets[k].variables);
      cycles += static_cast<double>(size * size) * costs.cycles_per_value +
                static_cast<double>(results[k].steps) * cycles_per_step(size, rows_.precision());
    }
    return cycles;
  }

  void run_active_set() {
    const auto goes_on = [&](Index moved) {
      const Index steps = std::min(moved, step_limit_ - report_.iterations);
      report_.iterations += steps;
      publish_progress(steps);
      return report_.iterations < step_limit_ && !deadline_.reached();
    };
    const bool audits = options_.audit && rows_.precision() == Precision::float32 && audits_ == 0;
    const ActiveSet::Result result = active_set_.run(
        {.values = values_,
         .extremes = extremes_,
         .target = kLoop.whole_tile_of_target * kLoop.headroom * target(),
         .largest_kernel_value = noise_.largest_kernel_value(),
         .float32_error = audits ? kTuning.active_set.audit_at_errors * noise_.of_float32() : 0,
         .may_shrink = options_.shrinking && sets_.may_shrink(),
         .may_use_float64 = options_.may_use_float64,
         .goes_on = goes_on},
        pace_, sets_.free_variables());
    for (Index v = 0; v < problem_.variables(); ++v) {
      if (result.values[v] != values_[v]) set_value(v, result.values[v]);
    }
    if (result.lacks_precision) move_to_float64();
    ++report_.rounds;
    sets_.restart();
    audited_ = false;
  }

  // The gap falls roughly geometrically, so its logarithm measures the way that is left.
  void publish_progress(Index steps) {
    first_gap_ = std::max(first_gap_, gap());
    const double way = std::log(first_gap_ / target());
    const double fraction = way > 0 ? std::log(first_gap_ / gap()) / way : 1.0;
    const double unit = problem_.relative_to_margin ? std::max(extremes_.margin(), gap()) : 1.0;
    monitor_.record_round(std::clamp(fraction, 0.0, 1.0), gap() / unit, noise_.nonzeros(), steps);
    if (team_.on_calling_thread()) monitor_.notify();
  }

  // However the loop ended, the fit is optimal if that can be proved.
  Status verdict(Status ending) {
    const bool gave_up = ending == Status::work_limit || ending == Status::rounding;
    const bool hurried = ending == Status::max_time || ending == Status::stopped;
    if (!audited_ && options_.audit && !hurried && (gave_up || gap() <= tolerance())) audit();
    if (!audited_) proved_ = extremes_;
    const bool believed = audited_ || !options_.audit;
    if (believed && proved_.gap() <= tolerance() && !margin_vanishes()) return Status::optimal;
    const bool no_margin = problem_.relative_to_margin && extremes_.margin() <= gap();
    return gave_up && (no_margin || margin_vanishes()) ? Status::no_margin : ending;
  }

  Solved finish(Status ending) {
    fetch_values();
    if (restore()) measure_gap();
    const Status status = verdict(ending);
    publish_progress(0);  // each round shows the gap from before its steps
    report_.status = status;
    // A gap that meets the tolerance without proof is reported with its error.
    const bool unproved = status != Status::optimal && gap() <= tolerance();
    report_.gap = unproved ? std::min(proved_.gap(), std::numeric_limits<double>::max()) : gap();
    report_.precision = rows_.precision();
    std::vector<double> sums = rows_.kernel_sums();
    require(std::ranges::all_of(sums, [](double sum) { return std::isfinite(sum); }),
            "the kernel overflows on X: scale the features, or lower gamma or degree");
    return {std::move(values_), std::move(sums), extremes_, proved_, report_};
  }

  const Problem& problem_;
  Rows& rows_;
  OwnRounds* own_rounds_;
  const SolverOptions& options_;
  Monitor& monitor_;
  Team& team_;
  Deadline deadline_;

  std::vector<double> values_;
  Noise noise_;
  WorkingSets sets_;
  ActiveSet active_set_;
  Pace pace_;
  Extremes extremes_;
  Report report_;
  Index step_limit_;
  double largest_linear_ = 0;
  double seconds_to_finish_ = 0;

  bool repeating_ = false;
  bool audited_ = false;
  bool widened_ = false;  // whether the next gap may be wider, through no fault of the rounds
  Index audits_ = 0;
  Extremes proved_;
  double audit_error_ = 0;  // by how much the last audit widened the gap
  double least_gap_ = 0;    // that the steps have shown themselves able to reach
  double first_gap_ = 0;
  double best_gap_ = kInfinity;
  Index best_round_ = 0;
  Index vain_whole_tiles_ = 0;  // since then
};

}  // namespace

Solved solve(const Problem& problem, std::vector<double> start, Rows& rows,
             const SolverOptions& options, Monitor& monitor, Team& team) {
  return OuterLoop(problem, std::move(start), rows, options, monitor, team).run();
}

}  // namespace svmcore
