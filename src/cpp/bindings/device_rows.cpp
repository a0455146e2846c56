#include "bindings/device_rows.hpp"

#include "base/tuning.hpp"
#include "bindings/seam_arrays.hpp"
#include "smo/audit.hpp"
#include "smo/own_rounds.hpp"

namespace svmcore::bindings {
namespace {

// A launch lasts as long as its slowest tile, so a tile gets fewer steps than on the host.
constexpr Index kStepsPerVariable = 3;
constexpr Index kStepsPerVariableIfWhole = 10;

// The device knows no bound on the errors of its sums, and may add terms in any order.
class DeviceRows final : public Rows, OwnRounds, AuditedSums {
 public:
  DeviceRows(py::handle rows, const SubproblemStart& start, const DeviceHost& host, Team& team)
      : rows_(rows),
        problem_(start.problem),
        members_(start.members),
        host_(host),
        team_(team),
        values_(start.values),
        precision_(start.precision) {
    with_gil([&] { read_state(); });
  }

  OwnRounds* own_rounds() override { return this; }
  bool one_tile_holds_all() override { return active_ <= host_.tile_size; }
  bool has_neighbourhoods() override { return false; }
  Index active_rows() override { return active_; }
  double relative_cost() override { return 1; }
  Precision precision() override { return precision_; }
  void shrink(const Extremes& /*extremes*/, double /*slack*/, Indices /*pinned*/) override {}

  // Only the extremes, whose variables the device keeps to itself.
  Survey survey(const Query& /*query*/) override {
    Survey survey;
    for (int group = 0; group < 2; ++group) {
      survey.worst.rising[group] = {{-1, extremes_.lowest[group]}};
      survey.worst.falling[group] = {{-1, extremes_.highest[group]}};
    }
    return survey;
  }

  Outcome run(const Order& order) override {
    team_.checkpoint();
    team_.rest();
    const Index steps = one_tile_holds_all() ? kStepsPerVariableIfWhole : kStepsPerVariable;
    Outcome outcome;
    const bool is_slow = with_gil([&] {
      rows_.attr("run_round")(order.tile_gap, order.steps_left, steps, order.shrinks);
      const py::object state = read_state();
      const auto number = [&](const char* name) { return state[name].cast<double>(); };
      const auto count = [&](const char* name) { return state[name].cast<Index>(); };
      outcome = {.steps = count("steps"),
                 .moved = count("moved"),
                 .change = {number("mass"), number("squares"), count("nonzeros")},
                 .scales = {.largest_kernel_value = number("largest_kernel_value"),
                            .typical_kernel_value = number("typical_kernel_value"),
                            .finest_resolution = number("finest_resolution"),
                            .coarsest_resolution = number("coarsest_resolution"),
                            .finest_variable = count("finest_variable")}};
      return count("is_slow") != 0;
    });
    values_are_current_ = false;
    if (is_slow && outcome.steps < order.steps_left && extremes_.gap() > order.tile_gap) {
      finish_first_tile(order, outcome);
    }
    return outcome;
  }

  Doubles values() override {
    if (!values_are_current_) values_ = numbers("values", problem_.variables());
    values_are_current_ = true;
    return values_;
  }

  void fill_tile(Indices variables, Tile& tile) override {
    Team team = helpers();
    std::vector<Index> members;
    for (const Index v : variables) members.push_back(members_[problem_.row_of(v)]);
    if (precision_ == Precision::float32) {
      host_.data.compute_tile<float>(members, tile, team);
    } else {
      host_.data.compute_tile<double>(members, tile, team);
    }
  }

  void apply(Indices variables, Doubles values) override {
    for (Index k = 0; k < std::ssize(variables); ++k) values_[variables[k]] = values[k];
    with_gil([&] {
      rows_.attr("apply")(copy_to_numpy(variables), copy_to_numpy(values));
      read_state();
    });
  }

  bool restore() override {
    if (active_ == problem_.rows) return false;
    change("restore");
    return true;
  }

  double seconds_to_restore() override {
    return with_gil([&] { return rows_.attr("seconds_to_restore")().cast<double>(); });
  }

  Extremes audit(const Extremes& extremes, double tolerance) override {
    sources_.clear();
    coefficients_.clear();
    const std::vector<double> coefficients = problem_.coefficients(values());
    for (Index row = 0; row < problem_.rows; ++row) {
      if (coefficients[row] == 0) continue;
      sources_.push_back(members_[row]);
      coefficients_.push_back(coefficients[row]);
    }
    Team team = helpers();
    return audit_.run(problem_, values_, extremes, tolerance, *this, team);
  }

  void use_float64() override {
    change("use_float64");
    precision_ = Precision::float64;
  }

  std::vector<double> kernel_sums() override { return numbers("kernel_sums", problem_.rows); }

 private:
  static constexpr auto kShape = "the device must return a NumPy array of the size asked for";

  // The threads of the fit's own team are each busy with a problem.
  Team helpers() {
    return Team(host_.threads, [this] { team_.checkpoint(); });
  }

  py::object read_state() {
    py::object state = rows_.attr("state");
    active_ = state["active"].cast<Index>();
    std::ranges::copy(span_of(state["lowest"].cast<Array<double>>()), extremes_.lowest.begin());
    std::ranges::copy(span_of(state["highest"].cast<Array<double>>()), extremes_.highest.begin());
    require(std::isfinite(extremes_.gap()),
            "the kernel overflows on X: scale the features, or lower gamma or degree");
    return state;
  }

  void change(const char* method) {
    with_gil([&] {
      rows_.attr(method)();
      read_state();
    });
  }

  std::vector<double> numbers(const char* method, Index count) {
    return with_gil([&] { return finite_values(rows_.attr(method)(), count, kShape); });
  }

  // SMO alone crawls on an ill-conditioned tile, and only the host has Newton steps.
  void finish_first_tile(const Order& order, Outcome& outcome) {
    WorkingSet set;
    set.variables = with_gil([&] {
      return rows_of(rows_.attr("first_tile")().cast<Array<Index>>(), problem_.variables());
    });
    const Doubles before = values();
    const std::vector<double> sums = kernel_sums();
    for (const Index v : set.variables) {
      set.gradients.push_back(sums[problem_.row_of(v)] + problem_.offset(v, before[v]));
    }
    const InnerTuning& inner = kTuning.inner;
    const Index steps =
        std::ssize(set.variables) *
        (one_tile_holds_all() ? inner.steps_per_variable_if_whole : inner.steps_per_variable);
    const InnerLimits limits{order.tile_gap,
                             std::min(steps + inner.extra_steps, order.steps_left - outcome.steps),
                             order.deadline};
    Tile tile;
    fill_tile(set.variables, tile);
    Team team = helpers();
    const InnerResult result = solve_tile(problem_, before, set, extremes_, tile, limits, team);
    for (Index k = 0; k < std::ssize(set.variables); ++k) {
      const double from = before[set.variables[k]];
      outcome.change.add_move(from, result.values[k]);
      outcome.moved += from != result.values[k] ? 1 : 0;
    }
    outcome.steps += result.steps;
    outcome.scales = result.scales;
    apply(set.variables, result.values);
  }

  Precision precision() const override { return precision_; }
  double error_scale(Index row) const override { return host_.scales.error_scale(members_[row]); }

  std::vector<Bounded> current_sums() override {
    return with_errors(kernel_sums(), std::vector(problem_.rows, kInfinity));
  }

  std::vector<Bounded> float64_sums(Indices rows, double negligible) override {
    KernelScales::Load load{.longest_batch = problem_.rows, .skipped = negligible};
    host_.scales.add_terms(load, {sources_, coefficients_}, problem_.final_rounding());
    const std::vector<double> sums = with_gil([&] {
      return finite_values(rows_.attr("float64_sums")(copy_to_numpy(rows), negligible),
                           std::ssize(rows), kShape);
    });
    // Distances come from differences, so no exponent widens their errors. But the device adds up
    // the entries of both of two sparse rows, and its pow is less exact than the host's.
    std::vector<double> errors =
        host_.scales.errors(take(members_, rows), load, Precision::float64, 0);
    for (double& error : errors) error *= 2;
    return with_errors(sums, errors);
  }

  std::vector<Bounded> precise_sums(Indices rows, double accuracy) override {
    Team team = helpers();
    return host_.scales.precise_sums(take(members_, rows), {sources_, coefficients_, accuracy},
                                     problem_.final_rounding(), team);
  }

  void replace_sums(Indices rows, std::span<const Bounded> sums) override {
    std::vector<double> values(sums.size());
    std::ranges::transform(sums, values.begin(), &Bounded::value);
    with_gil([&] {
      rows_.attr("replace_sums")(copy_to_numpy(rows), to_numpy(std::move(values)));
      read_state();
    });
  }

  static std::vector<Bounded> with_errors(Doubles values, Doubles errors) {
    std::vector<Bounded> sums(values.size());
    for (Index k = 0; k < std::ssize(sums); ++k) sums[k] = {values[k], errors[k]};
    return sums;
  }

  py::handle rows_;
  const Problem& problem_;
  Indices members_;
  const DeviceHost& host_;
  Team& team_;
  std::vector<double> values_;
  bool values_are_current_ = true;
  Precision precision_;
  Index active_ = 0;
  Extremes extremes_;

  Audit audit_;
  std::vector<Index> sources_;  // the members that have coefficients, during an audit
  std::vector<double> coefficients_;
};

}  // namespace

std::unique_ptr<Rows> device_rows(py::handle rows, const SubproblemStart& start,
                                  const DeviceHost& host, Team& team) {
  return std::make_unique<DeviceRows>(rows, start, host, team);
}

}  // namespace svmcore::bindings
