#include "linear/fit.hpp"

#include <optional>

#include "base/time_slices.hpp"
#include "linear/logistic_loss.hpp"

namespace svmcore::linear {
namespace {

constexpr double kConcurrentBytes = 64e6;
constexpr double kClearlyBetter = 0.9;
constexpr double kBytesPerRow = 120;  // of a solver's vectors

std::vector<Index> members_of(const Job& job) {
  std::vector<Index> members;
  for (const Range range : job.members) {
    for (Index member = range.begin; member < range.end; ++member) members.push_back(member);
  }
  return members;
}

Index count_members(const Job& job) {
  Index count = 0;
  for (const Range range : job.members) count += range.size();
  return count;
}

Vector targets_of(const Job& job, Doubles shared) {
  const Doubles own = job.targets.empty() ? shared : job.targets;
  Vector targets;
  targets.reserve(count_members(job));
  for (Index k = 0; k < std::ssize(job.members); ++k) {
    const auto sign = static_cast<double>(job.signs[k]);
    for (Index member = job.members[k].begin; member < job.members[k].end; ++member) {
      targets.push_back(sign != 0 ? sign : own[member]);
    }
  }
  return targets;
}

std::unique_ptr<Loss> make_loss(const Request& request, Vector targets, Doubles costs) {
  using enum LossKind;
  if (request.loss == multinomial) {
    return std::make_unique<SoftmaxLoss>(targets, request.functions, costs);
  }
  const QuadraticShape shape{
      .one_sided = request.loss == hinge || request.loss == squared_hinge,
      .squared = request.loss == squared_hinge || request.loss == squared_epsilon_insensitive,
      .epsilon = request.loss == hinge || request.loss == squared_hinge ? 0 : request.epsilon};
  if (shape.one_sided || request.loss == logistic) {
    for (double& y : targets) y = y > 0 ? 1 : -1;
  }
  if (request.loss == logistic) return std::make_unique<LogisticLoss>(std::move(targets), costs);
  return std::make_unique<QuadraticLoss>(shape, std::move(targets), costs);
}

Penalty penalty_of(const Request& request) {
  if (request.bias != Bias::penalised) return {request.l1, request.bias == Bias::none ? 1.0 : 0.0};
  const double weight = 1 / request.intercept_scaling;
  return {request.l1, request.l1 ? weight : weight * weight};
}

Iterate starting_point(const Problem& problem, const Job& job, Index features, TimedTeam& team) {
  const Design& design = problem.design;
  const Index functions = problem.functions();
  Iterate start;
  start.w.assign(design.columns() * functions, 0.0);
  if (job.beta.empty()) {
    for (Index k = 0; k < functions; ++k) {
      design.import_function(&job.coef[k * features], job.intercepts[k], &start.w[k], functions);
    }
    problem.drop_common_part(start.w);
    return start;
  }
  // The bias follows from the coefficients, once they are feasible.
  start.beta.assign(job.beta.begin(), job.beta.end());
  Vector low(job.beta.size(), 0.0);
  problem.loss.clip(start.beta, low);
  return certify(problem, std::move(start), {.dual_answer = true}, Arithmetic::plain, team).point;
}

// The answer for a problem that got no time: the best constant, with beta = 0. It reads no row.
Outcome constant_outcome(const Request& request, const Loss& loss, Index rows, Index features,
                         Status status) {
  const Index functions = request.functions;
  Outcome outcome{.intercepts =
                      request.bias == Bias::free ? loss.best_constant() : Vector(functions, 0.0)};
  // All rows have the same values, so a softmax does not need them written out for each.
  Vector values(functions == 1 ? rows : 0, outcome.intercepts[0]);
  Vector beta(values.size(), 0.0);
  const auto* softmax = dynamic_cast<const SoftmaxLoss*>(&loss);
  const Assessment found = softmax != nullptr
                               ? Assessment{.loss = softmax->loss_of_constant(outcome.intercepts)}
                               : loss.assess({0, rows}, values.data(), beta.data(), nullptr);
  require_finite(found.loss);
  outcome.report = {.status = status, .gap = found.loss > 0 ? 1.0 : 0.0, .duality_gap = found.loss};
  if (request.options.dual_answer) {
    outcome.report.gap = std::max(found.highest - found.lowest, 0.0);
    outcome.beta = std::move(beta);
    outcome.values = std::move(values);
  } else {
    outcome.coef.assign(functions * features, 0.0);
  }
  if (outcome.report.gap <= request.options.tol) outcome.report.status = Status::optimal;
  return outcome;
}

// Short of the optimum, X'beta can be far worse than the w that Newton's method holds: on huge
// features, no float64 beta gives a good one. Then the model takes that w.
bool prefer_primal(Run& run) {
  if (run.report.status == Status::optimal || run.standing.method != Method::newton) return false;
  const Problem& problem = run.problem;
  const Vector& w = run.standing.point.w;
  Certificate& found = run.certificate;
  Vector values;
  problem.design.multiply(w, values, run.team);
  const double objective = problem.penalty_product(w, w) / 2 +
                           problem.assess_without_gap(values, found.point.beta, run.team).loss;
  if (!(objective < kClearlyBetter * found.primal)) return false;
  found.point.w = w;
  found.values = std::move(values);
  run.report.dual_objective = std::min(run.report.dual_objective, 0.0);
  run.report.duality_gap = objective + run.report.dual_objective;
  return true;
}

Outcome outcome_of(Run& run, Index features) {
  const bool gives_w = !run.options.dual_answer || prefer_primal(run);
  const Index functions = run.problem.functions();
  Certificate& found = run.certificate;
  Outcome outcome{.coef = Vector(functions * features, 0.0), .report = run.report};
  for (Index k = 0; k < functions; ++k) {
    outcome.intercepts.push_back(run.problem.design.export_function(&found.point.w[k], functions,
                                                                    &outcome.coef[k * features]));
  }
  if (!gives_w) outcome.coef = Vector();
  if (run.options.dual_answer) {
    outcome.beta = std::move(found.point.beta);
    outcome.values = std::move(found.values);
    const Design& design = run.problem.design;
    const double longest = std::sqrt(std::ranges::max(design.squared_lengths()));
    const double centre = std::sqrt(dot(design.centres(), design.centres()));
    outcome.sensitivity = 2 * longest * (longest + centre);
  }
  return outcome;
}

class Fitter {
 public:
  Fitter(const Matrix& matrix, const Request& request, const std::vector<Job>& jobs,
         Monitor& monitor, Team& team)
      : matrix_(matrix),
        request_(request),
        jobs_(jobs),
        monitor_(monitor),
        team_(team),
        standings_(jobs.size(), {.method = request.method}),
        outcomes_(jobs.size()) {}

  std::vector<Outcome> run() {
    const Index count = std::ssize(jobs_);
    monitor_.expect_problems(count);
    Index largest = 0;
    Index smallest = std::ssize(request_.rows);
    for (const Job& job : jobs_) {
      largest = std::max(largest, count_members(job));
      smallest = std::min(smallest, count_members(job));
    }
    if (smallest == std::ssize(request_.rows)) share_design();

    // Jobs run side by side as far as memory allows.
    const double row_bytes = 8 * matrix_.stored_per_row();
    const double room = std::max(kConcurrentBytes,
                                 row_bytes * static_cast<double>(matrix_.rows) / (shared_ ? 4 : 1));
    const double each = static_cast<double>(largest) * (kBytesPerRow + (shared_ ? 0 : row_bytes));
    const TimeSlices slices{.deadline = request_.options.deadline,
                            .lanes = static_cast<Index>(room / (each + 1))};
    slices.run(index_range(0, count), monitor_, team_, [&](Index k, double deadline) {
      take_turn(k, deadline);
      if (outcomes_[k].report.status == Status::max_time) return false;
      standings_[k] = {};
      return true;
    });
    return std::move(outcomes_);
  }

 private:
  // A caller's starting point is always read and certified, so that no limit can lose it.
  static bool is_warm(const Job& job) { return !job.coef.empty() || !job.beta.empty(); }

  void share_design() {
    const bool warm = std::ranges::any_of(jobs_, is_warm);
    TimedTeam team(team_, monitor_, warm ? kInfinity : request_.options.deadline);
    try {
      shared_.emplace(matrix_, request_.rows, request_.bias, team);
    } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): no job will start
    }
  }

  void take_turn(Index k, double deadline) {
    const Job& job = jobs_[k];
    const bool first_turn = outcomes_[k].intercepts.empty();
    const bool must_start = first_turn && is_warm(job);
    std::vector<Index> members = members_of(job);
    const Vector costs = take(job.costs.empty() ? request_.costs : job.costs, members);
    require(std::ranges::max(costs) > 0, "C times the weights underflows to zero");
    const auto loss = make_loss(request_, targets_of(job, request_.targets), costs);
    const auto leave = [&](Status status) {
      if (first_turn) {
        outcomes_[k] =
            constant_outcome(request_, *loss, std::ssize(costs), matrix_.columns, status);
      } else {
        outcomes_[k].report.status = status;
      }
    };
    if (!must_start && monitor_.stop_requested()) return leave(Status::stopped);
    if (!must_start && monitor_.seconds() >= deadline) return leave(Status::max_time);
    try {
      TimedTeam team(team_, monitor_, must_start ? kInfinity : deadline);
      std::optional<Design> own;
      if (!shared_) own.emplace(matrix_, take(request_.rows, members), request_.bias, team);
      members = {};
      const Problem problem{shared_ ? *shared_ : own.value(), *loss, penalty_of(request_)};
      if (must_start) {
        standings_[k].point = starting_point(problem, job, matrix_.columns, team);
        standings_[k].warm = true;
      }
      Options options = request_.options;
      options.deadline = deadline;
      team.set_deadline(deadline);
      Run run(problem, options, standings_[k], monitor_, team);
      run.solve();
      outcomes_[k] = outcome_of(run, matrix_.columns);
    } catch (const OutOfTime&) {
      leave(Status::max_time);
    }
  }

  const Matrix& matrix_;
  const Request& request_;
  const std::vector<Job>& jobs_;
  Monitor& monitor_;
  Team& team_;
  std::optional<Design> shared_;
  std::vector<Standing> standings_;
  std::vector<Outcome> outcomes_;
};

}  // namespace

std::vector<Outcome> fit(const Matrix& matrix, const Request& request, const std::vector<Job>& jobs,
                         Monitor& monitor, Team& team) {
  return Fitter(matrix, request, jobs, monitor, team).run();
}

}  // namespace svmcore::linear
