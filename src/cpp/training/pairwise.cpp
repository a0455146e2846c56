#include "training/pairwise.hpp"

#include "base/class_pairs.hpp"
#include "base/time_slices.hpp"

namespace svmcore {
namespace {

// Below this many rows float64 costs no more than float32 and its audit.
constexpr Index kSmallProblem = 400;
constexpr double kTightTolerance = 1e-5;

struct Pair {
  Index first = 0;
  Index second = 0;
  std::vector<std::pair<Index, double>> support;  // members and their coefficients
  double intercept = 0;
  double box = 0;
  Report report;
  bool attempted = false;
};

class PairwiseTrainer {
 public:
  PairwiseTrainer(Backend& backend, const TrainingRequest& request, Monitor& monitor, Team& team)
      : backend_(backend),
        request_(request),
        monitor_(monitor),
        team_(team),
        starts_(backend.class_starts()),
        layout_{std::ssize(starts_) - 1} {
    if (layout_.classes == 1) pairs_.emplace_back();
    for (Index first = 0; first < layout_.classes; ++first) {
      for (Index second = first + 1; second < layout_.classes; ++second) {
        pairs_.push_back({.first = first, .second = second});
      }
    }
    if (request.keep_kernel_sums) kernel_sums_.assign(layout_.slots() * backend.size(), 0.0);
    if (request.start.support.empty()) return;
    start_position_.assign(backend.size(), -1);
    for (Index k = 0; k < std::ssize(request.start.support); ++k) {
      start_position_[request.start.support[k]] = k;
    }
  }

  Solution run() {
    monitor_.expect_problems(std::ssize(pairs_));
    std::vector<Index> waiting = request_.pairs.empty() ? index_range(0, std::ssize(pairs_)) : request_.pairs;
    if (backend_.band_of(0) < 0) {
      std::ranges::stable_sort(waiting, std::greater{}, [&](Index k) { return rows_of(pairs_[k]); });
    }
    const auto share_a_band = [&](Index previous, Index next) {
      const Index band = backend_.band_of(pairs_[next].second);
      return band >= 0 && pairs_[previous].first == pairs_[next].first &&
             band == backend_.band_of(pairs_[previous].second);
    };
    const TimeSlices slices{request_.options.deadline, backend_.concurrent_pairs(rows_of(pairs_[waiting[0]])), share_a_band};
    slices.run(waiting, monitor_, team_, [&](Index k, double deadline) {
      solve_pair(pairs_[k], deadline);
      // With all the time there is, a problem ends early only to leave time for its report.
      return pairs_[k].report.status != Status::max_time || deadline >= request_.options.deadline;
    });
    return assemble();
  }

 private:
  Index class_size(Index index) const { return starts_[index + 1] - starts_[index]; }
  Index rows_of(const Pair& pair) const {
    return class_size(pair.first) + (pair.second != pair.first ? class_size(pair.second) : 0);
  }
  bool in_first(const Pair& pair, Index member) const { return member < starts_[pair.first + 1]; }
  Index slot_of(const Pair& pair, Index member) const {
    return in_first(pair, member) ? ClassPairs::slot(pair.first, pair.second)
                                  : ClassPairs::slot(pair.second, pair.first);
  }

  std::vector<Index> members_of(const Pair& pair) const {
    std::vector<Index> members = index_range(starts_[pair.first], starts_[pair.first + 1]);
    if (pair.second != pair.first) {
      for (Index m = starts_[pair.second]; m < starts_[pair.second + 1]; ++m) members.push_back(m);
    }
    backend_.arrange(members);
    return members;
  }

  std::vector<double> targets_of(const Pair& pair, Indices members) const {
    if (!request_.formulation.classifies()) return take(request_.targets, members);
    std::vector<double> signs(members.size());
    std::ranges::transform(members, signs.begin(), [&](Index member) {
      return in_first(pair, member) == layout_.first_is_positive() ? 1.0 : -1.0;
    });
    return signs;
  }

  std::vector<double> earlier_coefficients(const Pair& pair, Indices members) const {
    if (!pair.attempted && start_position_.empty()) return {};
    std::vector<double> coefficients(members.size(), 0.0);
    auto resumed = pair.support.begin();
    for (Index row = 0; row < std::ssize(members); ++row) {
      const Index member = members[row];
      if (pair.attempted) {
        if (resumed != pair.support.end() && resumed->first == member) {
          coefficients[row] = (resumed++)->second;
        }
      } else if (const Index at = start_position_[member]; at >= 0) {
        coefficients[row] =
            request_.start.values[slot_of(pair, member) * std::ssize(request_.start.support) + at];
      }
    }
    return coefficients;
  }

  std::vector<double> earlier_sums(const Pair& pair, Indices members) const {
    const std::vector<double>& known = request_.start.kernel_sums;
    if (pair.attempted || start_position_.empty() || known.empty()) return {};
    std::vector<double> sums(members.size());
    std::ranges::transform(members, sums.begin(), [&](Index member) {
      return known[slot_of(pair, member) * backend_.size() + member];
    });
    return sums;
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
    const bool worthwhile = problem.rows > kSmallProblem &&
                            request_.options.tol * problem.tolerance_scale >= kTightTolerance;
    const bool safe = backend_.suits_float32() && largest < 1e10 && largest > 1e-10;
    return worthwhile && safe ? Precision::float32 : Precision::float64;
  }

  // A class without weight loses to its rival everywhere, and ties with another such class.
  bool settle_if_one_sided(Pair& pair, Doubles targets, Doubles weights) const {
    if (!request_.formulation.classifies()) return false;
    std::array<bool, 2> present{};
    for (Index row = 0; row < std::ssize(weights); ++row) {
      if (weights[row] > 0) present[targets[row] > 0 ? 1 : 0] = true;
    }
    if (present[0] && present[1]) return false;
    pair.intercept = (present[1] ? 1 : 0) - (present[0] ? 1 : 0);
    return true;
  }

  void solve_pair(Pair& pair, double deadline) {
    const std::vector<Index> members = members_of(pair);
    const std::vector<double> targets = targets_of(pair, members);
    const std::vector<double> weights = take(request_.weights, members);
    if (settle_if_one_sided(pair, targets, weights)) return;

    const Problem problem = build_problem(request_.formulation, targets, weights);
    SolverOptions options = request_.options;
    options.deadline = deadline;
    options.may_use_float64 = request_.precision != PrecisionChoice::float32;
    if (options.max_iter >= 0) options.max_iter -= pair.report.iterations;
    std::vector<double> earlier = earlier_coefficients(pair, members);
    Solved solved = backend_.solve_from({.problem = problem,
                                         .members = members,
                                         .values = starting_point(problem, earlier),
                                         .earlier = std::move(earlier),
                                         .known_sums = earlier_sums(pair, members),
                                         .precision = choose_precision(problem)},
                                        options, monitor_, team_);
    record(pair, members,
           read_solution(request_.formulation, problem, targets, weights, std::move(solved)));
  }

  void record(Pair& pair, Indices members, Fitted fitted) {
    fitted.report.iterations += pair.report.iterations;
    fitted.report.rounds += pair.report.rounds;
    pair.report = fitted.report;
    pair.intercept = fitted.intercept;
    pair.box = fitted.box;
    pair.attempted = true;
    pair.support.clear();
    for (Index row = 0; row < std::ssize(members); ++row) {
      const Index member = members[row];
      if (fitted.coefficients[row] != 0)
        pair.support.emplace_back(member, fitted.coefficients[row]);
      if (kernel_sums_.empty()) continue;
      kernel_sums_[slot_of(pair, member) * backend_.size() + member] = fitted.kernel_sums[row];
    }
  }

  Solution assemble() {
    Solution solution;
    std::vector<Index> position(backend_.size(), -1);
    for (const Pair& pair : pairs_) {
      for (const auto& entry : pair.support) position[entry.first] = 0;
    }
    std::vector<Index>& support = solution.coefficients.support;
    for (Index member = 0; member < backend_.size(); ++member) {
      if (position[member] < 0) continue;
      position[member] = std::ssize(support);
      support.push_back(member);
    }
    std::vector<double>& values = solution.coefficients.values;
    values.assign(layout_.slots() * support.size(), 0.0);
    for (const Pair& pair : pairs_) {
      for (const auto& [member, coefficient] : pair.support) {
        values[slot_of(pair, member) * support.size() + position[member]] = coefficient;
      }
      solution.intercepts.push_back(pair.intercept);
      solution.boxes.push_back(pair.box);
      solution.reports.push_back(pair.report);
    }
    solution.coefficients.kernel_sums = std::move(kernel_sums_);
    return solution;
  }

  Backend& backend_;
  const TrainingRequest& request_;
  Monitor& monitor_;
  Team& team_;
  const std::vector<Index>& starts_;
  ClassPairs layout_;
  std::vector<Pair> pairs_;
  std::vector<Index> start_position_;
  std::vector<double> kernel_sums_;
};

}  // namespace

Solution train(Backend& backend, const TrainingRequest& request, Monitor& monitor, Team& team) {
  const ClassPairs layout{std::ssize(backend.class_starts()) - 1};
  const Coefficients& start = request.start;
  require(request.formulation.classifies() == (layout.classes > 1),
          "classification needs two classes or more, and other tasks have none");
  require(std::ssize(request.weights) == backend.size() &&
              std::ssize(request.targets) == backend.size(),
          "there must be one target and one weight for each row");
  require(
      std::ssize(start.values) == layout.slots() * std::ssize(start.support) &&
          (start.kernel_sums.empty() ||
           std::ssize(start.kernel_sums) == layout.slots() * backend.size()) &&
          std::ranges::all_of(start.support, [&](Index m) { return m >= 0 && m < backend.size(); }),
      "the starting point does not match the data");
  require(
      std::ranges::all_of(request.pairs, [&](Index p) { return p >= 0 && p < layout.count(); }) &&
          std::ranges::adjacent_find(request.pairs, std::greater_equal{}) == request.pairs.end(),
      "the chosen pairs must exist, and rise");
  return PairwiseTrainer(backend, request, monitor, team).run();
}

}  // namespace svmcore
