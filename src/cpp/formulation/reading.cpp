#include "formulation/reading.hpp"

#include <algorithm>

namespace svmcore {
namespace {

// The duality gap is the sum, over the variables, of how much the Lagrangian could still fall if
// that variable alone were free to move, with the kernel's part of its gradient held fixed.
void measure_objectives(const Problem& problem, const Solved& solved, Doubles y, double unit,
                        Report& report) {
  for (Index v = 0; v < problem.variables(); ++v) {
    const double value = solved.values[v];
    const double ridge = problem.ridge_of(v);
    const double sum = solved.kernel_sums[problem.row_of(v)];
    const double linear = problem.relative_to_margin ? -y[v] * unit : problem.linear[v];
    report.dual_objective += value / unit * (((sum + ridge * value) / 2 + linear) / unit);

    const double slope = sum + problem.linear[v] - solved.extremes.level(problem.group_of(v));
    const double downhill = slope > 0 ? problem.lower[v] : problem.upper[v];
    double best =
        ridge > 0 ? std::clamp(-slope / ridge, problem.lower[v], problem.upper[v]) : downhill;
    if (std::isinf(best)) best = 0;  // a hard constraint, which holds to within the gap
    report.duality_gap += (value - best) / unit * ((slope + ridge * (value + best) / 2) / unit);
  }
  // With an absurd C they can leave the range of float64.
  constexpr double kLargest = 1e306;
  report.dual_objective = std::fmin(std::fmax(report.dual_objective, -kLargest), kLargest);
  report.duality_gap = std::fmax(std::fmin(report.duality_gap, kLargest), -kLargest);
}

}  // namespace

void level_by_median(const Problem& problem, Solved& solved) {
  for (int group = 0; group < problem.groups(); ++group) {
    std::vector<double> gradients;
    for (Index v = 0; v < problem.variables(); ++v) {
      const double value = solved.values[v];
      if (problem.group_of(v) != group || !problem.is_free(v, value)) continue;
      gradients.push_back(solved.kernel_sums[problem.row_of(v)] + problem.offset(v, value));
    }
    if (gradients.empty()) continue;
    const auto middle = gradients.begin() + std::ssize(gradients) / 2;
    std::ranges::nth_element(gradients, middle);
    solved.extremes.lowest[group] = solved.extremes.highest[group] = *middle;
  }
}

double unit_of(const Problem& problem, const Solved& solved) {
  if (!problem.relative_to_margin) return 1;
  const Extremes& ends = solved.extremes;
  const double unit =
      std::max(ends.margin(), solved.report.status == Status::optimal ? 0 : ends.gap());
  return unit > 1e-250 * problem.totals[0] ? unit : 1;
}

double intercept_of(const Problem& problem, const Extremes& ends, double unit) {
  const double level = problem.groups() == 2 ? (ends.level(0) + ends.level(1)) / 2 : ends.level(0);
  return problem.target_origin - level / unit;
}

Fitted read_function(const Problem& problem, Doubles targets, Solved solved, double box) {
  const double unit = unit_of(problem, solved);
  Fitted fitted{
      .coefficients = problem.coefficients(solved.values), .box = box, .report = solved.report};
  if (solved.kernel_sums.empty()) {
    fitted.report.dual_objective = fitted.report.duality_gap = std::nan("");
  } else {
    measure_objectives(problem, solved, targets, unit, fitted.report);
  }
  fitted.report.gap /= unit;
  fitted.intercept = intercept_of(problem, solved.extremes, unit);
  fitted.kernel_sums = std::move(solved.kernel_sums);
  fitted.kernel_sums.resize(problem.rows, 0.0);
  for (double& coefficient : fitted.coefficients) coefficient /= unit;
  for (double& sum : fitted.kernel_sums) sum /= unit;
  return fitted;
}

}  // namespace svmcore
