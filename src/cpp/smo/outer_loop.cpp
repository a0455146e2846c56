#include "smo/outer_loop.hpp"

#include <optional>

#include "smo/inner_solver.hpp"

namespace svmcore {
namespace {

constexpr double kEpsilon32 = std::numeric_limits<float>::epsilon();

// Until an audit, the loop aims this far inside the tolerance, to leave room for rounding.
constexpr double kHeadroom = 0.92;
constexpr double kNearlyDone = 10;
constexpr Index kAuditsInFloat32 = 5;
constexpr Index kMostAudits = 16;
// Within this many times the resolution, a gap that has stopped falling will not fall again.
constexpr double kNearResolution = 64;
constexpr Index kRoundsOfPatience = 12;

// The gap to which a tile is solved. Going further would be undone by other rows, though less so in
// a neighbourhood. A tile that just reached the target would be pushed back over it by the next.
struct Depth {
  double of_gap;
  double of_target;
};
constexpr Depth kUsualDepth{0.15, 0.65};
constexpr Depth kNeighbourhoodDepth{0.03, 0.4};

constexpr double kShrinkSlack = 0.5;  // of the gap: exactly the rows that are in no violating pair

Index built_in_step_limit(Index rows) {
  const Index few = std::min<Index>(rows, 100);
  return 1000 * few * few + 200 * rows;
}

class OuterLoop {
 public:
  OuterLoop(const Problem& problem, std::vector<double> start, Rows& rows,
            const SolverOptions& options, Monitor& monitor, Team& team)
      : problem_(problem),
        rows_(rows),
        options_(options),
        monitor_(monitor),
        team_(team),
        deadline_{&monitor, options.deadline},
        values_(std::move(start)),
        sets_(problem, values_, rows, options.tiles),
        step_limit_(options.max_iter >= 0 ? options.max_iter : built_in_step_limit(problem.rows)) {
    for (const double value : values_) count_value(value, 1);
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
      look();
      if (gap() <= (audited_ ? target() : kHeadroom * target())) {
        if (confirm_optimum()) return Status::rounding;
      } else if (const std::optional<Status> limit = limit_reached()) {
        return *limit;
      } else if (!improve() || float32_is_exhausted() || has_stalled()) {
        if (!move_to_float64()) settle_for(2 * gap());
      }
    }
  }

  // About how far rounding moves the level of the gradients.
  double level_noise() const { return 2 * kUnit64 * mass_ * typical_kernel_value_; }

  bool margin_vanishes() const {
    return problem_.relative_to_margin && extremes_.margin() <= 1e3 * level_noise();
  }

  // The gap at which to stop. It lies inside the tolerance by the errors that the last audit left,
  // and by those of anyone who checks it in float64, as far as there is room for them.
  double target() const {
    if (margin_vanishes()) return std::max(1e3 * level_noise(), least_gap_);
    const double room = tolerance() * (1 - 1e-3);
    return std::max({room - audit_error_ - level_noise(), room / 16, least_gap_});
  }

  bool has_stalled() const {
    const double floor = kNearResolution * coarsest_resolution_ * std::sqrt(static_cast<double>(nonzeros_));
    return gap() < floor && report_.rounds - best_round_ > kRoundsOfPatience + best_round_ / 4;
  }

  void settle_for(double gap) {
    least_gap_ = gap;
    best_round_ = report_.rounds;
  }

  void look() {
    extremes_ = sets_.look();
    if (gap() < 0.9 * best_gap_) {
      best_gap_ = gap();
      best_round_ = report_.rounds;
    }
  }

  // A small gap is final only once every row has been looked at, and in float64.
  bool confirm_optimum() {
    if (restore()) {
      // If more rounds are needed, they may as well start from exact gradients.
      if (audits_ > 0 || !options_.audit) return false;
      look();
      if (gap() <= kNearlyDone * target()) audit();
      return false;
    }
    if (audited_ || !options_.audit) return true;
    audit();
    return false;
  }

  // The audit picks rows by their distance from the level, and so is repeated if it moves that.
  void audit() {
    cancel_sum();
    for (bool level_moved = true; level_moved; ++audits_) {
      const Extremes before = extremes_;
      const double wanted = std::max({tolerance(), target(), gap()});
      proved_ = rows_.audit(extremes_, wanted);
      look();
      level_moved = std::abs(extremes_.level(0) - before.level(0)) > wanted ||
                    std::abs(extremes_.level(1) - before.level(1)) > wanted;
      level_moved = level_moved && gap() <= wanted && audits_ < kMostAudits;
    }
    audit_error_ = proved_.gap() - gap();
    audited_ = true;
  }

  // Where the variables must add up to zero, the free one that disturbs the gradients least takes up
  // what the steps' rounding has left over. Far from the origin, a linear kernel would magnify it.
  void cancel_sum() {
    const Index v = finest_variable_;
    if (problem_.groups() == 2 || problem_.totals[0] != 0 || v < 0) return;
    CompensatedSum sum;
    for (const double value : values_) sum.add(value);
    const double moved = values_[v] - sum.value().high;
    if (moved == values_[v] || moved <= problem_.lower[v] || moved >= problem_.upper[v]) return;
    values_[v] = moved;
    rows_.apply({&v, 1}, {&moved, 1});
  }

  bool restore() {
    if (!rows_.restore()) return false;
    best_gap_ = kInfinity;
    return true;
  }

  std::optional<Status> limit_reached() {
    if (report_.iterations >= step_limit_) {
      return options_.max_iter >= 0 ? Status::max_iter : Status::work_limit;
    }
    // A margin that has not shown itself by now is too thin for these steps to find.
    const bool searching =
        problem_.relative_to_margin && gap() > extremes_.margin() && options_.max_iter < 0;
    if (searching && report_.iterations > 300'000 + 50 * problem_.rows) return Status::work_limit;
    if (audits_ > kMostAudits) return Status::rounding;
    // A problem without a solution runs off until rounding errors dwarf its targets.
    const bool swamped = largest_linear_ > 0 && level_noise() > 1e6 * largest_linear_;
    if (swamped && report_.rounds > best_round_ + 2) return Status::rounding;
    if (report_.rounds == 0) return std::nullopt;  // one round makes a model that can predict
    if (monitor_.stop_requested()) return Status::stopped;
    if (std::isfinite(options_.deadline)) {
      if (report_.rounds % 8 == 1) seconds_to_finish_ = rows_.seconds_to_restore();
      if (monitor_.seconds() + seconds_to_finish_ >= options_.deadline) return Status::max_time;
    }
    return std::nullopt;
  }

  bool float32_is_exhausted() const {
    if (!options_.may_use_float64 || rows_.precision() == Precision::float64) return false;
    const double typical_error =
        kEpsilon32 * std::sqrt(std::max(squares_, 0.0)) * largest_kernel_value_;
    const bool stagnant = report_.rounds - best_round_ > std::max<Index>(400, best_round_) &&
                          gap() < 100 * typical_error;
    return typical_error > std::max(20 * tolerance(), 0.5 * gap()) || stagnant ||
           audits_ >= kAuditsInFloat32;
  }

  bool move_to_float64() {
    if (!options_.may_use_float64 || rows_.precision() == Precision::float64) return false;
    rows_.use_float64();
    best_round_ = report_.rounds;
    audited_ = false;
    return true;
  }

  void count_value(double value, double sign) {
    mass_ += sign * std::abs(value);
    squares_ += sign * value * value;
    if (value != 0) nonzeros_ += static_cast<Index>(sign);
  }

  // Tiles are dealt to lanes, each of which has the memory for one.
  std::vector<InnerResult> solve_tiles(const std::vector<WorkingSet>& sets, double inner_target) {
    const Index count = std::ssize(sets);
    const Index lanes = std::min(count, team_.size());
    if (std::ssize(tiles_) < lanes) tiles_.resize(lanes);
    const Index steps_left = step_limit_ - report_.iterations;
    std::vector<InnerResult> results(count);
    std::atomic<Index> next{0};
    team_.run(lanes, [&](Index lane) {
      Tile& tile = tiles_[lane];
      for (Index k = next++; k < count; k = next++) {
        rows_.fill_tile(sets[k].variables, tile);
        const Index most_steps =
            std::min((sets_.kind() == Kind::all_active_rows ? 100 : 10) * tile.size + 1000,
                     (steps_left + k) / count);
        results[k] = solve_tile(problem_, values_, sets[k], extremes_, tile, {inner_target, most_steps, deadline_}, team_);
      }
    });
    return results;
  }

  void adopt(const WorkingSet& set, const InnerResult& result, Moves& moves) {
    largest_kernel_value_ = std::max(largest_kernel_value_, result.largest_kernel_value);
    typical_kernel_value_ = result.typical_kernel_value;
    finest_resolution_ = result.finest_resolution;
    coarsest_resolution_ = result.coarsest_resolution;
    finest_variable_ = result.finest_variable;
    report_.iterations += result.steps;
    for (Index k = 0; k < std::ssize(set.variables); ++k) {
      const Index v = set.variables[k];
      const double value = result.values[k];
      require(std::isfinite(value * largest_kernel_value_),
              "the fit overflows float64: scale the features and targets, or lower C");
      if (value == values_[v]) continue;
      moves.variables.push_back(v);
      moves.values.push_back(values_[v]);
      moves.gradients.push_back(set.gradients[k]);
      count_value(values_[v], -1);
      count_value(value, 1);
      values_[v] = value;
    }
  }

  double target_for_tiles() {
    const double lowest = std::min(finest_resolution_, gap() / 2);
    const bool unit_unknown = problem_.relative_to_margin && gap() > extremes_.margin();
    if (sets_.kind() == Kind::all_active_rows && !unit_unknown) {
      const double resolved = rows_.precision() == Precision::float32 ? 1e-5 : 1e-12;
      return std::max({resolved * gap(), 0.98 * kHeadroom * target(), lowest});
    }
    const Depth depth = sets_.kind() == Kind::neighbourhoods ? kNeighbourhoodDepth : kUsualDepth;
    return std::max({depth.of_gap * gap(), depth.of_target * target(), lowest});
  }

  // One round. Returns false if no variable could move.
  bool improve() {
    const double inner_target = target_for_tiles();
    const std::vector<WorkingSet> sets =
        sets_.choose(inner_target, step_limit_ - report_.iterations);
    const std::vector<InnerResult> results = solve_tiles(sets, inner_target);
    const Index steps_before = report_.iterations;
    Moves moves;
    for (Index k = 0; k < std::ssize(sets); ++k) adopt(sets[k], results[k], moves);
    ++report_.rounds;
    if (moves.variables.empty()) return false;
    // The gradients are still those of the survey, so they go with its extremes.
    if (options_.shrinking && sets_.may_shrink()) {
      rows_.shrink(extremes_, kShrinkSlack * gap(), moves.variables);
    }
    rows_.apply(moves.variables, take(values_, moves.variables));
    sets_.record(sets, std::move(moves));
    audited_ = false;
    publish_progress(report_.iterations - steps_before);
    return true;
  }

  // The gap falls roughly geometrically, so its logarithm measures the way that is left.
  void publish_progress(Index steps) {
    first_gap_ = std::max(first_gap_, gap());
    const double way = std::log(first_gap_ / target());
    const double fraction = way > 0 ? std::log(first_gap_ / gap()) / way : 1.0;
    const double unit = problem_.relative_to_margin ? std::max(extremes_.margin(), gap()) : 1.0;
    monitor_.record_round(std::clamp(fraction, 0.0, 1.0), gap() / unit, nonzeros_, steps);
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
    if (restore()) look();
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
  const SolverOptions& options_;
  Monitor& monitor_;
  Team& team_;
  Deadline deadline_;

  std::vector<double> values_;
  WorkingSets sets_;
  Extremes extremes_;
  std::vector<Tile> tiles_;
  Report report_;
  Index step_limit_;
  double seconds_to_finish_ = 0;

  bool audited_ = false;
  Index audits_ = 0;
  Extremes proved_;
  double audit_error_ = 0;  // by how much the last audit widened the gap
  double least_gap_ = 0;    // that the steps have shown themselves able to reach
  double first_gap_ = 0;
  double best_gap_ = kInfinity;
  Index best_round_ = 0;

  // The sizes that rounding errors grow with.
  double mass_ = 0;
  double squares_ = 0;
  double largest_kernel_value_ = 0;
  double typical_kernel_value_ = 0;
  double finest_resolution_ = 0;  // of the last tile, like the next two
  double coarsest_resolution_ = 0;
  Index finest_variable_ = -1;
  double largest_linear_ = 0;
  Index nonzeros_ = 0;
};

}  // namespace

Solved solve(const Problem& problem, std::vector<double> start, Rows& rows,
             const SolverOptions& options, Monitor& monitor, Team& team) {
  return OuterLoop(problem, std::move(start), rows, options, monitor, team).run();
}

}  // namespace svmcore
