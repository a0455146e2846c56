#include "training/subproblems.hpp"

#include <optional>

#include "base/time_slices.hpp"
#include "base/tuning.hpp"

namespace svmcore {
namespace {

// One function, and how far its training has come.
struct Subproblem {
  std::span<const Part> parts;
  std::vector<std::pair<Index, double>> support;  // members and their coefficients
  double intercept = 0;
  double box = 0;
  Report report;
  bool attempted = false;
};

class Trainer {
 public:
  Trainer(Backend& backend, const TrainingRequest& request, Monitor& monitor, Team& team)
      : backend_(backend),
        request_(request),
        monitor_(monitor),
        team_(team),
        starts_(backend.class_starts()),
        scheme_(request.scheme) {
    subproblems_.reserve(scheme_.functions());
    for (Index function = 0; function < scheme_.functions(); ++function) {
      subproblems_.push_back({.parts = scheme_.parts_of(function)});
    }
    if (request.keep_kernel_sums) kernel_sums_.assign(scheme_.slots() * backend.size(), 0.0);
    if (request.start.support.empty()) return;
    start_position_.assign(backend.size(), -1);
    for (Index k = 0; k < std::ssize(request.start.support); ++k) {
      start_position_[request.start.support[k]] = k;
    }
  }

  Solution run() {
    monitor_.expect_problems(std::ssize(subproblems_));
    std::vector<Index> waiting =
        request_.functions.empty() ? index_range(0, std::ssize(subproblems_)) : request_.functions;
    if (backend_.band_of(0) < 0) {
      std::ranges::stable_sort(waiting, std::greater{},
                               [&](Index k) { return rows_of(subproblems_[k]); });
    }
    const auto share_a_band = [&](Index previous, Index next) {
      if (!scheme_.is_pair(previous) || !scheme_.is_pair(next)) return false;
      const auto class_of = [&](Index k, Index side) {
        return subproblems_[k].parts[side].classes.begin;
      };
      const Index band = backend_.band_of(class_of(next, 1));
      return band >= 0 && class_of(previous, 0) == class_of(next, 0) &&
             band == backend_.band_of(class_of(previous, 1));
    };
    const TimeSlices slices{request_.options.deadline,
                            backend_.concurrent_problems(rows_of(subproblems_[waiting[0]])),
                            share_a_band};
    slices.run(waiting, monitor_, team_, [&](Index k, double deadline) {
      solve_one(subproblems_[k], deadline);
      // With all the time there is, a problem ends early only to leave time for its report.
      return subproblems_[k].report.status != Status::max_time ||
             deadline >= request_.options.deadline;
    });
    return assemble();
  }

 private:
  Index rows_of(const Subproblem& sub) const {
    Index rows = 0;
    for (const Part& part : sub.parts) rows += part.members(starts_).size();
    return rows;
  }

  const Part& part_of(const Subproblem& sub, Index member) const {
    return *std::ranges::partition_point(
        sub.parts, [&](const Part& part) { return starts_[part.classes.end] <= member; });
  }
  Index slot_of(const Subproblem& sub, Index member) const { return part_of(sub, member).slot; }

  std::vector<Index> members_of(const Subproblem& sub) const {
    std::vector<Index> members;
    members.reserve(rows_of(sub));
    for (const Part& part : sub.parts) {
      const Range own = part.members(starts_);
      for (Index member = own.begin; member < own.end; ++member) members.push_back(member);
    }
    backend_.arrange(members);
    return members;
  }

  // From a table that is by member, or [slot][member].
  std::vector<double> own_entries(Doubles table, const Subproblem& sub, Indices members) const {
    if (std::ssize(table) == backend_.size()) return take(table, members);
    std::vector<double> entries(members.size());
    std::ranges::transform(members, entries.begin(), [&](Index member) {
      return table[slot_of(sub, member) * backend_.size() + member];
    });
    return entries;
  }

  std::vector<double> targets_of(const Subproblem& sub, Indices members) const {
    std::vector<double> targets = own_entries(request_.targets, sub, members);
    for (Index row = 0; row < std::ssize(members); ++row) {
      const Index sign = part_of(sub, members[row]).sign;
      if (sign != 0) targets[row] = static_cast<double>(sign);
      require(!request_.formulation.classifies() || std::abs(targets[row]) == 1,
              "the targets of a classification must be +1 and -1");
    }
    return targets;
  }

  std::vector<double> earlier_coefficients(const Subproblem& sub, Indices members) const {
    if (!sub.attempted && start_position_.empty()) return {};
    std::vector<double> coefficients(members.size(), 0.0);
    auto resumed = sub.support.begin();
    for (Index row = 0; row < std::ssize(members); ++row) {
      const Index member = members[row];
      if (sub.attempted) {
        if (resumed != sub.support.end() && resumed->first == member) {
          coefficients[row] = (resumed++)->second;
        }
      } else if (const Index at = start_position_[member]; at >= 0) {
        coefficients[row] =
            request_.start.values[slot_of(sub, member) * std::ssize(request_.start.support) + at];
      }
    }
    return coefficients;
  }

  std::vector<double> earlier_sums(const Subproblem& sub, Indices members) const {
    const std::vector<double>& known = request_.start.kernel_sums;
    if (sub.attempted || start_position_.empty() || known.empty()) return {};
    return own_entries(known, sub, members);
  }

  Precision choose_precision(const Problem& problem) const {
    if (request_.precision == PrecisionChoice::float64) return Precision::float64;
    double largest = std::abs(problem.totals[0]);
    for (Index v = 0; v < problem.variables(); ++v) {
      const double width = problem.upper[v] - problem.lower[v];
      largest = std::max({largest, std::abs(problem.linear[v]), std::isinf(width) ? 0 : width});
    }
    if (request_.precision == PrecisionChoice::float32) {
      require(backend_.fits_float32() && largest < 1e25,
              "precision='float32' cannot hold the values of this fit; use precision='auto'");
      return Precision::float32;
    }
    const bool worthwhile = problem.rows > kTuning.strategy.fewest_rows_for_float32 &&
                            request_.options.tol * problem.tolerance_scale >=
                                kTuning.strategy.tightest_tolerance_for_float32;
    const bool safe = backend_.suits_float32() && largest < 1e10 && largest > 1e-10;
    return worthwhile && safe ? Precision::float32 : Precision::float64;
  }

  // A side without weight loses everywhere, and ties with another such side.
  bool settle_if_one_sided(Subproblem& sub, Doubles targets, Doubles weights) const {
    if (!request_.formulation.classifies()) return false;
    std::array<bool, 2> present{};
    for (Index row = 0; row < std::ssize(weights); ++row) {
      if (weights[row] > 0) present[targets[row] > 0 ? 1 : 0] = true;
    }
    if (present[0] && present[1]) return false;
    sub.intercept = (present[1] ? 1 : 0) - (present[0] ? 1 : 0);
    return true;
  }

  Formulation formulation_of(const Subproblem& sub) const {
    Formulation formulation = request_.formulation;
    if (!request_.quantiles.empty()) {
      formulation.quantile = request_.quantiles.at(sub.parts.front().function);
    }
    return formulation;
  }

  // Empty if there is nothing to solve. The targets and weights are not kept through the solve,
  // when memory is scarcest.
  std::optional<Problem> problem_of(Subproblem& sub, Indices members) const {
    const std::vector<double> targets = targets_of(sub, members);
    const std::vector<double> weights = own_entries(request_.weights, sub, members);
    if (settle_if_one_sided(sub, targets, weights)) return std::nullopt;
    return build_problem(formulation_of(sub), targets, weights);
  }

  void solve_one(Subproblem& sub, double deadline) {
    const std::vector<Index> members = members_of(sub);
    const std::optional<Problem> posed = problem_of(sub, members);
    if (!posed) return;
    const Problem& problem = *posed;
    SolverOptions options = request_.options;
    options.deadline = deadline;
    options.may_use_float64 = request_.precision != PrecisionChoice::float32;
    if (options.max_iter >= 0) options.max_iter -= sub.report.iterations;
    std::vector<double> earlier = earlier_coefficients(sub, members);
    Solved solved = backend_.solve_from({.problem = problem,
                                         .members = members,
                                         .values = starting_point(problem, earlier),
                                         .earlier = std::move(earlier),
                                         .known_sums = earlier_sums(sub, members),
                                         .precision = choose_precision(problem),
                                         .function = sub.parts.front().function},
                                        options, monitor_, team_);
    record(sub, members,
           read_solution(formulation_of(sub), problem, targets_of(sub, members),
                         own_entries(request_.weights, sub, members), std::move(solved)));
  }

  void record(Subproblem& sub, Indices members, Fitted fitted) {
    fitted.report.iterations += sub.report.iterations;
    fitted.report.rounds += sub.report.rounds;
    sub.report = fitted.report;
    sub.intercept = fitted.intercept;
    sub.box = fitted.box;
    sub.attempted = true;
    sub.support.clear();
    for (Index row = 0; row < std::ssize(members); ++row) {
      const Index member = members[row];
      if (fitted.coefficients[row] != 0) sub.support.emplace_back(member, fitted.coefficients[row]);
      if (kernel_sums_.empty()) continue;
      kernel_sums_[slot_of(sub, member) * backend_.size() + member] = fitted.kernel_sums[row];
    }
  }

  Solution assemble() {
    Solution solution;
    std::vector<Index> position(backend_.size(), -1);
    for (const Subproblem& sub : subproblems_) {
      for (const auto& entry : sub.support) position[entry.first] = 0;
    }
    std::vector<Index>& support = solution.coefficients.support;
    for (Index member = 0; member < backend_.size(); ++member) {
      if (position[member] < 0) continue;
      position[member] = std::ssize(support);
      support.push_back(member);
    }
    std::vector<double>& values = solution.coefficients.values;
    values.assign(scheme_.slots() * support.size(), 0.0);
    for (const Subproblem& sub : subproblems_) {
      for (const auto& [member, coefficient] : sub.support) {
        values[slot_of(sub, member) * support.size() + position[member]] = coefficient;
      }
      solution.intercepts.push_back(sub.intercept);
      solution.boxes.push_back(sub.box);
      solution.reports.push_back(sub.report);
    }
    solution.coefficients.kernel_sums = std::move(kernel_sums_);
    return solution;
  }

  Backend& backend_;
  const TrainingRequest& request_;
  Monitor& monitor_;
  Team& team_;
  const std::vector<Index>& starts_;
  const Scheme& scheme_;
  std::vector<Subproblem> subproblems_;
  std::vector<Index> start_position_;
  std::vector<double> kernel_sums_;
};

}  // namespace

Solution train(Backend& backend, const TrainingRequest& request, Monitor& monitor, Team& team) {
  const Scheme& scheme = request.scheme;
  const Coefficients& start = request.start;
  require(scheme.classes() == std::ssize(backend.class_starts()) - 1,
          "the scheme does not match the classes");
  for (const Doubles table : {request.targets, request.weights}) {
    require(
        std::ssize(table) == backend.size() || std::ssize(table) == scheme.slots() * backend.size(),
        "there must be one target and one weight for each row");
  }
  require(
      std::ssize(start.values) == scheme.slots() * std::ssize(start.support) &&
          (start.kernel_sums.empty() ||
           std::ssize(start.kernel_sums) == scheme.slots() * backend.size()) &&
          std::ranges::all_of(start.support, [&](Index m) { return m >= 0 && m < backend.size(); }),
      "the starting point does not match the data");
  require(std::ranges::all_of(request.functions,
                              [&](Index p) { return p >= 0 && p < scheme.functions(); }) &&
              std::ranges::adjacent_find(request.functions, std::greater_equal{}) ==
                  request.functions.end(),
          "the chosen functions must exist, and rise");
  return Trainer(backend, request, monitor, team).run();
}

}  // namespace svmcore
