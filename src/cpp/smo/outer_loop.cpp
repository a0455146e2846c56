#include "smo/outer_loop.hpp"

#include <optional>

#include "smo/inner_solver.hpp"

namespace svmcore {
namespace {

constexpr double kEpsilon64 = std::numeric_limits<double>::epsilon();
constexpr double kEpsilon32 = std::numeric_limits<float>::epsilon();

// Until an audit, the loop aims this far inside the tolerance, to leave room for rounding.
constexpr double kHeadroom = 0.92;
constexpr double kNearlyDone = 10;
constexpr Index kAuditsInFloat32 = 5;
constexpr Index kMostAudits = 16;

// The gap to which a tile is solved. Going further would be undone by other rows, though less so in
// a neighbourhood. A tile that just reached the target would be pushed back over it by the next.
struct Depth {
  double of_gap;
  double of_target;
};
constexpr Depth kUsualDepth{0.15, 0.65};
constexpr Depth kNeighbourhoodDepth{0.03, 0.4};

constexpr double kShrinkSlack = 0.5;  // of the gap: exactly the rows that are in no violating pair

class OuterLoop {
 public:
  OuterLoop(const Problem& problem, std::vector<double> start, Rows& rows,
            const SolverOptions& options, Monitor& monitor, Team& team)
      : problem_(problem),
        rows_(rows),
        options_(options),
        monitor_(monitor),
        team_(team),
        values_(std::move(start)),
        sets_(problem, values_, rows, options.tiles),
        step_limit_(options.max_iter >= 0 ? options.max_iter : 10'000'000 + 200 * problem.rows) {
    for (const double value : values_) count_value(value, 1);
    for (const double p : problem.linear) largest_linear_ = std::max(largest_linear_, std::abs(p));
  }

  Solved run() {
    for (;;) {
      look();
      if (gap() <= (audited_ ? target() : kHeadroom * target())) {
        if (confirm_optimum()) return finish(verdict());
      } else if (const std::optional<Status> limit = limit_reached()) {
        return finish(*limit);
      } else if (!improve() || float32_is_exhausted()) {
        if (!move_to_float64()) return finish(Status::rounding);
      }
    }
  }

 private:
  using Kind = WorkingSets::Kind;

  double gap() const { return extremes_.gap(); }

  double tolerance() const {
    const double unit = problem_.relative_to_margin ? std::max(extremes_.margin(), 0.0) : 1.0;
    return options_.tol * problem_.tolerance_scale * unit;
  }

  // How far two float64 computations of one gradient may differ.
  double noise() const { return kEpsilon64 * (mass_ * largest_kernel_value_ + largest_linear_); }

  bool margin_vanishes() const {
    return problem_.relative_to_margin && extremes_.margin() <= 1e3 * noise();
  }

  // The gap at which to stop: inside the tolerance by the noise, but never far below the noise.
  double target() const {
    if (margin_vanishes()) return 1e3 * noise();
    return std::max(tolerance() * (1 - 1e-3) - noise(), noise() / 4);
  }

  Status verdict() const {
    if (margin_vanishes()) return Status::no_margin;
    return gap() + noise() <= tolerance() ? Status::optimal : Status::rounding;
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

  void audit() {
    rows_.audit(extremes_, std::max(tolerance(), target()));
    audited_ = true;
    ++audits_;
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
    if (largest_linear_ > 0 && noise() > 1e6 * largest_linear_) return Status::rounding;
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
        results[k] = solve_tile(problem_, values_, sets[k], extremes_, tile, inner_target,
                                most_steps, team_);
      }
    });
    return results;
  }

  void adopt(const WorkingSet& set, const InnerResult& result, Moves& moves) {
    largest_kernel_value_ = std::max(largest_kernel_value_, result.largest_kernel_value);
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
    const bool unit_unknown = problem_.relative_to_margin && gap() > extremes_.margin();
    if (sets_.kind() == Kind::all_active_rows && !unit_unknown) {
      const double resolved = rows_.precision() == Precision::float32 ? 1e-5 : 1e-12;
      return std::max(resolved * gap(), 0.98 * kHeadroom * target());
    }
    const Depth depth = sets_.kind() == Kind::neighbourhoods ? kNeighbourhoodDepth : kUsualDepth;
    return std::max(depth.of_gap * gap(), depth.of_target * target());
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

  Solved finish(Status status) {
    if (restore()) look();
    const bool gave_up = status == Status::work_limit || status == Status::rounding;
    if (gave_up && problem_.relative_to_margin && extremes_.margin() <= gap()) {
      status = Status::no_margin;
    }
    publish_progress(0);  // each round shows the gap from before its steps
    report_.status = status;
    report_.gap = gap();
    report_.precision = rows_.precision();
    std::vector<double> sums = rows_.kernel_sums();
    require(std::ranges::all_of(sums, [](double sum) { return std::isfinite(sum); }),
            "the kernel overflows on X: scale the features, or lower gamma or degree");
    return {std::move(values_), std::move(sums), extremes_, report_};
  }

  const Problem& problem_;
  Rows& rows_;
  const SolverOptions& options_;
  Monitor& monitor_;
  Team& team_;

  std::vector<double> values_;
  WorkingSets sets_;
  Extremes extremes_;
  std::vector<Tile> tiles_;
  Report report_;
  Index step_limit_;
  double seconds_to_finish_ = 0;

  bool audited_ = false;
  Index audits_ = 0;
  double first_gap_ = 0;
  double best_gap_ = kInfinity;
  Index best_round_ = 0;

  // The sizes that rounding errors grow with.
  double mass_ = 0;
  double squares_ = 0;
  double largest_kernel_value_ = 0;
  double largest_linear_ = 0;
  Index nonzeros_ = 0;
};

}  // namespace

Solved solve(const Problem& problem, std::vector<double> start, Rows& rows,
             const SolverOptions& options, Monitor& monitor, Team& team) {
  return OuterLoop(problem, std::move(start), rows, options, monitor, team).run();
}

}  // namespace svmcore
