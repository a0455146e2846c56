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

constexpr Index kSmallTile = 256;  // this few rows always form one tile
constexpr double kWholeTileRent = 2;
constexpr Index kSmallestWorkingSet = 128;
constexpr double kRowsPerVariable = 3.5;
constexpr double kVariablesPerMove = 3;
constexpr double kKeptShare = 0.3;        // of a working set, for free variables of the last one
constexpr double kAskedShare = 0.75;      // of the new variables, from each list: the lists overlap
constexpr double kRoundReduction = 0.15;  // solving a tile further would be undone by other rows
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
        chosen_(values_.size(), false),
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

  // One tile for all active rows makes steps cheap, but costs its area. It is bought when rounds on
  // these rows have already cost more than that.
  void plan_round() {
    const Index active = rows_.active_rows();
    if (active > active_) work_on_active_ = 0;
    active_ = active;
    // A float64 tile gets the same bytes as a float32 one.
    const double scale = rows_.precision() == Precision::float32 ? 1 : 0.71;
    const auto scaled = [scale](Index size) { return static_cast<double>(size) * scale; };
    const auto rows = static_cast<double>(active);
    whole_ =
        active <= std::min(kSmallTile, options_.whole_tile) ||
        (rows <= scaled(options_.whole_tile) && work_on_active_ >= kWholeTileRent * rows * rows);

    // A larger working set needs fewer passes, until its tile costs as much as it saves, or most of
    // its variables stay where they are.
    const double cost = rows_.relative_cost();
    const double worthwhile =
        std::min({cost * rows / kRowsPerVariable, scaled(options_.working_set),
                  kVariablesPerMove * std::max(cost, 1.0) * recently_moved_});
    const Index least = std::min(kSmallestWorkingSet, options_.working_set);
    tile_size_ = whole_ ? 2 * active : std::max(static_cast<Index>(worthwhile), least);
  }

  void look() {
    plan_round();
    const auto size = static_cast<double>(tile_size_);
    kept_.resize(whole_ ? 0 : std::min(kept_.size(), static_cast<std::size_t>(size * kKeptShare)));
    const auto asked = static_cast<Index>((size - static_cast<double>(kept_.size())) * kAskedShare);
    survey_ = rows_.survey(whole_ ? tile_size_ : std::max<Index>(asked, 2), kept_);
    extremes_ = survey_.extremes();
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

  // The variables kept from the last round, then the worst violators of each list in turn.
  WorkingSet choose_working_set() {
    WorkingSet set;
    const auto admit = [&](Index variable, double gradient) {
      if (chosen_[variable]) return;
      chosen_[variable] = true;
      set.variables.push_back(variable);
      set.gradients.push_back(gradient);
    };
    const Index size = tile_size_;
    for (const Index v : kept_) chosen_[v] = true;
    const Index fresh = size - std::ssize(kept_);
    for (Index rank = 0, offered = 1; offered > 0 && std::ssize(set.variables) < fresh; ++rank) {
      offered = 0;
      for (const auto* lists : {&survey_.rising, &survey_.falling}) {
        for (const std::vector<Candidate>& list : *lists) {
          if (rank >= std::ssize(list)) continue;
          admit(list[rank].variable, list[rank].gradient);
          ++offered;
        }
      }
    }
    set.variables.insert(set.variables.end(), kept_.begin(), kept_.end());
    set.gradients.insert(set.gradients.end(), survey_.kept_gradients.begin(),
                         survey_.kept_gradients.end());
    for (const Index v : set.variables) chosen_[v] = false;
    return set;
  }

  void count_value(double value, double sign) {
    mass_ += sign * std::abs(value);
    squares_ += sign * value * value;
    if (value != 0) nonzeros_ += static_cast<Index>(sign);
  }

  // One round. Returns false if no variable could move.
  bool improve() {
    const WorkingSet set = choose_working_set();
    rows_.fill_tile(set.variables, tile_);

    const double resolved = tile_.precision == Precision::float32 ? 1e-5 : 1e-12;
    const bool unit_unknown = problem_.relative_to_margin && gap() > extremes_.margin();
    const double reduction = whole_ && !unit_unknown ? resolved : kRoundReduction;
    const double inner_target = std::max(reduction * gap(), 0.98 * kHeadroom * target());
    const Index most_steps =
        std::min((whole_ ? 100 : 10) * tile_.size + 1000, step_limit_ - report_.iterations);
    const InnerResult result =
        solve_tile(problem_, values_, set, extremes_, tile_, inner_target, most_steps, team_);
    largest_kernel_value_ = std::max(largest_kernel_value_, result.largest_kernel_value);

    std::vector<Index> moved;
    kept_.clear();
    for (Index k = 0; k < tile_.size; ++k) {
      const Index v = set.variables[k];
      const double value = result.values[k];
      require(std::isfinite(value * largest_kernel_value_),
              "the fit overflows float64: scale the features and targets, or lower C");
      if (value > problem_.lower[v] && value < problem_.upper[v]) kept_.push_back(v);
      if (value == values_[v]) continue;
      count_value(values_[v], -1);
      count_value(value, 1);
      values_[v] = value;
      moved.push_back(v);
    }
    report_.iterations += result.steps;
    ++report_.rounds;
    if (moved.empty()) return false;
    recently_moved_ += (static_cast<double>(moved.size()) - recently_moved_) / 3;
    rows_.apply(moved, take(values_, moved));
    work_on_active_ +=
        std::min(rows_.relative_cost(), 1.0) * static_cast<double>(std::ssize(moved) * active_) +
        static_cast<double>(tile_.size * tile_.size) / 2;
    audited_ = false;
    publish_progress(result.steps);
    if (options_.shrinking && active_ > std::min(kSmallTile, options_.whole_tile)) shrink();
    return true;
  }

  void shrink() {
    const Extremes now = rows_.survey(1, {}).extremes();
    rows_.shrink(now, kShrinkSlack * now.gap());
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
  std::vector<bool> chosen_;
  std::vector<Index> kept_;
  Survey survey_;
  Extremes extremes_;
  Tile tile_;
  Report report_;
  Index step_limit_;
  double seconds_to_finish_ = 0;

  Index active_ = 0;
  Index tile_size_ = 0;
  bool whole_ = false;
  double work_on_active_ = 0;
  double recently_moved_ = static_cast<double>(options_.working_set) / 6;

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
