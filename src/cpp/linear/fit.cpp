#include "linear/fit.hpp"

#include <optional>

#include "linear/logistic_loss.hpp"

namespace svmcore::linear {
namespace {

constexpr double kConcurrentBytes = 64e6;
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

std::unique_ptr<Loss> make_loss(const Request& request, const Job& job, Vector targets,
                                Doubles costs) {
  using enum LossKind;
  if (request.loss == multinomial) {
    return std::make_unique<SoftmaxLoss>(targets, request.functions, costs);
  }
  const QuadraticShape shape{
      .one_sided = request.loss == hinge || request.loss == squared_hinge,
      .squared = request.loss == squared_hinge || request.loss == squared_epsilon_insensitive,
      .epsilon = request.loss == hinge || request.loss == squared_hinge ? 0 : request.epsilon};
  if (shape.one_sided || request.loss == logistic) {
    for (double& y : targets) y = y == static_cast<double>(job.positive_class) ? 1 : -1;
  }
  if (request.loss == logistic) return std::make_unique<LogisticLoss>(std::move(targets), costs);
  return std::make_unique<QuadraticLoss>(shape, std::move(targets), costs);
}

Penalty penalty_of(const Request& request) {
  if (request.bias != Bias::penalised) return {request.l1, request.bias == Bias::none ? 1.0 : 0.0};
  const double weight = 1 / request.intercept_scaling;
  return {request.l1, request.l1 ? weight : weight * weight};
}

Iterate starting_point(const Problem& problem, const Job& job, Index features, Team& team) {
  const Design& design = problem.design;
  const Index functions = problem.functions();
  Iterate start;
  if (job.coef.empty() && job.beta.empty()) return start;
  start.w.assign(design.columns() * functions, 0.0);
  if (job.beta.empty()) {
    for (Index k = 0; k < functions; ++k) {
      design.import_function(&job.coef[k * features], job.intercepts[k], &start.w[k], functions);
    }
    return start;
  }
  // The bias follows from the coefficients, once they are feasible.
  start.beta.assign(job.beta.begin(), job.beta.end());
  problem.quadratic()->clip(start.beta);
  return certify(problem, std::move(start), {.dual_answer = true}, team).point;
}

Outcome solve_job(const Matrix& matrix, const Request& request, const Job& job,
                  const std::optional<Design>& shared, const Options& options, Monitor& monitor,
                  Team& team) {
  std::vector<Index> members = members_of(job);
  std::optional<Design> own;
  if (!shared) own.emplace(matrix, take(request.rows, members), request.bias, team);
  const Design& design = shared ? *shared : own.value();
  const Vector costs = take(request.costs, members);
  require(std::ranges::max(costs) > 0, "C times the weights underflows to zero");
  const std::unique_ptr<Loss> loss = make_loss(request, job, take(request.targets, members), costs);
  members = {};
  const Problem problem{design, *loss, penalty_of(request)};
  Run run(problem, options, monitor, team);
  solve(run, starting_point(problem, job, matrix.columns, team), request.method);

  Certificate& found = run.certificate;
  Outcome outcome{.coef = Vector(request.functions * matrix.columns, 0.0), .report = run.report};
  for (Index k = 0; k < request.functions; ++k) {
    outcome.intercepts.push_back(design.export_function(&found.point.w[k], request.functions,
                                                        &outcome.coef[k * matrix.columns]));
  }
  if (options.dual_answer) {
    outcome.coef = Vector();
    outcome.beta = std::move(found.point.beta);
    outcome.values = std::move(found.values);
  }
  return outcome;
}

}  // namespace

std::vector<Outcome> fit(const Matrix& matrix, const Request& request, const std::vector<Job>& jobs,
                         Monitor& monitor, Team& team) {
  const Index count = std::ssize(jobs);
  monitor.expect_problems(count);
  Index largest = 0;
  Index smallest = std::ssize(request.rows);
  for (const Job& job : jobs) {
    largest = std::max(largest, count_members(job));
    smallest = std::min(smallest, count_members(job));
  }
  std::optional<Design> shared;
  if (smallest == std::ssize(request.rows))
    shared.emplace(matrix, request.rows, request.bias, team);

  // Jobs run side by side as far as memory allows. Other threads join the loops inside them.
  const double row_bytes = 8 * matrix.stored_per_row();
  const double room =
      std::max(kConcurrentBytes, row_bytes * static_cast<double>(matrix.rows) / (shared ? 4 : 1));
  const double each = static_cast<double>(largest) * (kBytesPerRow + (shared ? 0 : row_bytes));
  const Index lanes = std::clamp<Index>(static_cast<Index>(room / (each + 1)), 1,
                                        std::max<Index>(std::min(team.size(), count), 1));
  std::vector<Outcome> outcomes(count);
  std::atomic<Index> next{0};
  team.run(lanes, [&](Index) {
    for (Index k = next++; k < count; k = next++) {
      // Under a time limit, a job may take up to twice its share of what is left.
      const double now = monitor.seconds();
      const double share = 2 * static_cast<double>(lanes) / static_cast<double>(count - k + 1);
      Options options = request.options;
      options.deadline = now + std::min(share, 1.0) * (options.deadline - now);
      outcomes[k] = solve_job(matrix, request, jobs[k], shared, options, monitor, team);
      monitor.record_problem_done();
    }
  });
  return outcomes;
}

}  // namespace svmcore::linear
