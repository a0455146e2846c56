#include "formulation/formulation.hpp"

#include <algorithm>

namespace svmcore {
namespace {

double sum_of(Doubles values) { return std::accumulate(values.begin(), values.end(), 0.0); }

double mean_positive(Doubles weights) {
  const auto used = std::ranges::count_if(weights, [](double weight) { return weight > 0; });
  return sum_of(weights) / static_cast<double>(used);
}

// Appends a variable whose sign is `sign` and whose size is at most `limit`.
void add_variable(Problem& problem, double sign, double limit, double linear) {
  problem.linear.push_back(linear);
  problem.lower.push_back(sign > 0 ? 0 : -limit);
  problem.upper.push_back(sign > 0 ? limit : 0);
}

// A slack that costs C w times itself bounds its variable by C w. One that costs C w times its
// square leaves it unbounded, and adds 1 / (2 C w) to the diagonal.
void add_slack_variable(Problem& problem, const Formulation& formulation, double sign,
                        double weight, double linear) {
  const double cost = weight > 0 ? formulation.cost * weight : 0;
  add_variable(problem, sign, formulation.squared_loss && cost > 0 ? kInfinity : cost, linear);
  if (formulation.squared_loss) problem.ridge.push_back(cost > 0 ? 0.5 / cost : 0);
}

bool is_hard_margin(const Formulation& formulation) {
  return formulation.task == Task::c_svc && std::isinf(formulation.cost);
}

// C-SVC: b = y a, with p = -y and sum b = 0.
void build_soft_margin(Problem& problem, const Formulation& formulation, Doubles y,
                       Doubles weights) {
  for (Index row = 0; row < problem.rows; ++row) {
    add_slack_variable(problem, formulation, y[row], weights[row], -y[row]);
  }
}

// nu-SVC finds the nearest points of the classes' reduced convex hulls: p = 0, |b| <= w, and each
// class sums to nu W / 2. The hard margin is the same with whole hulls. Unlike its usual dual, this
// stays bounded when the classes overlap, and the margin then shrinks to zero.
void build_nearest_points(Problem& problem, const Formulation& formulation, Doubles y,
                          Doubles weights) {
  const bool hard = is_hard_margin(formulation);
  const double unit = mean_positive(weights);
  std::array<double, 2> class_weights{};
  for (Index row = 0; row < problem.rows; ++row) {
    const double limit = hard && weights[row] > 0 ? kInfinity : weights[row] / unit;
    add_variable(problem, y[row], limit, 0);
    problem.group.push_back(y[row] > 0 ? 0 : 1);
    class_weights[problem.group.back()] += limit;
  }
  const double wanted = hard ? 1 : formulation.nu * sum_of(class_weights) / 2;
  const double total = std::min({wanted, class_weights[0], class_weights[1]});
  problem.totals = {total, -total};
  problem.relative_to_margin = true;
}

// SVR: a row has b+ >= 0 with p = epsilon - y, and b- <= 0 with p = -epsilon - y. nu-SVR has no
// epsilon, and fixes the sum of each kind at C nu W / 2 instead.
void build_regression(Problem& problem, const Formulation& formulation, Doubles y,
                      Doubles weights) {
  const bool by_nu = formulation.task == Task::nu_svr;
  // Targets far from zero would leave the gradients few digits. Subtracting one of them is exact.
  const auto [least, greatest] = std::ranges::minmax(y);
  if (std::abs(least) > 1e3 * (greatest - least)) problem.target_origin = least;
  for (const double sign : {1.0, -1.0}) {
    for (Index row = 0; row < problem.rows; ++row) {
      const double tube = by_nu ? 0 : sign * formulation.epsilon;
      add_slack_variable(problem, formulation, sign, weights[row],
                         tube - (y[row] - problem.target_origin));
      if (by_nu) problem.group.push_back(sign > 0 ? 0 : 1);
    }
  }
  const double total = by_nu ? formulation.cost * formulation.nu * sum_of(weights) / 2 : 0;
  problem.totals = {total, -total};
}

// One-class: p = -y, 0 <= b <= w, and sum b = nu W. When that sum is small so are all gradients,
// and any point would pass an absolute tolerance. Outlier detection has y = 0; the smallest
// enclosing ball has y = k(x, x) / 2 and a sum of 1.
void build_one_class(Problem& problem, const Formulation& formulation, Doubles y, Doubles weights) {
  for (Index row = 0; row < problem.rows; ++row) add_variable(problem, 1, weights[row], 0 - y[row]);
  problem.totals[0] = formulation.nu * sum_of(weights);
  problem.tolerance_scale = std::min(problem.totals[0], 1.0);
}

// The duality gap is the sum, over the variables, of how much the Lagrangian could still fall if
// that variable alone were free to move, with the kernel's part of its gradient held fixed.
// `unit` is what the solution is divided by.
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

// At the largest nu that two classes allow, the lighter one is all at its bounds, and any wider
// margin towards it is optimal too. Past that nu the margin would grow without end, so it is
// widened by the factor of the excess: the more a class is outweighed, the more ground it loses.
void widen_margin_past_largest_nu(double nu, const Problem& problem, Doubles weights,
                                  Extremes& ends) {
  const double excess = nu * sum_of(weights) / (2 * mean_positive(weights) * problem.totals[0]);
  if (excess <= 1 + 1e-9 || ends.margin() <= 0) return;
  const double shift = 2 * ends.margin() * (std::min(excess, 1e6) - 1);
  if (std::isinf(ends.lowest[0])) {
    ends.highest[0] += shift;
  } else if (std::isinf(ends.highest[1])) {
    ends.lowest[1] -= shift;
  }
}

// Where rounding keeps a few rows far from their conditions, the middle of the gap would follow
// them. The median gradient of the free variables does not.
void level_by_median(const Problem& problem, Solved& solved) {
  for (int group = 0; group < problem.groups(); ++group) {
    std::vector<double> gradients;
    for (Index v = 0; v < problem.variables(); ++v) {
      const double value = solved.values[v];
      if (problem.group_of(v) != group || value <= problem.lower[v] || value >= problem.upper[v])
        continue;
      gradients.push_back(solved.kernel_sums[problem.row_of(v)] + problem.offset(v, value));
    }
    if (gradients.empty()) continue;
    const auto middle = gradients.begin() + std::ssize(gradients) / 2;
    std::ranges::nth_element(gradients, middle);
    solved.extremes.lowest[group] = solved.extremes.highest[group] = *middle;
  }
}

// Only rows at their upper bound may lie outside the region, since those have at most nu of the
// weight. The free ones lie on its edge, so the edge is put just beyond the last of them.
double level_below_inliers(const Solved& solved) {
  const double lowest = solved.extremes.lowest[0];
  const double error = lowest - solved.proved.lowest[0];
  const bool solved_well =
      solved.report.status == Status::optimal || solved.report.status == Status::rounding;
  if (!solved_well || !std::isfinite(error)) return kInfinity;
  return lowest - 2 * error - 1e-9 * std::abs(lowest) - std::numeric_limits<double>::min();
}

}  // namespace

Problem build_problem(const Formulation& formulation, Doubles targets, Doubles weights) {
  Problem problem{.rows = std::ssize(weights)};
  const bool paired = formulation.task == Task::epsilon_svr || formulation.task == Task::nu_svr;
  for (auto* array : {&problem.linear, &problem.lower, &problem.upper}) {
    array->reserve(problem.rows * (paired ? 2 : 1));
  }
  if (paired) {
    build_regression(problem, formulation, targets, weights);
  } else if (formulation.task == Task::one_class) {
    build_one_class(problem, formulation, targets, weights);
  } else if (formulation.task == Task::nu_svc || is_hard_margin(formulation)) {
    build_nearest_points(problem, formulation, targets, weights);
  } else {
    build_soft_margin(problem, formulation, targets, weights);
  }
  require(std::isfinite(problem.totals[0]), "C times the sum of the weights must be finite");
  return problem;
}

Fitted read_solution(const Formulation& formulation, const Problem& problem, Doubles targets,
                     Doubles weights, Solved solved) {
  Extremes& ends = solved.extremes;
  if (formulation.task == Task::nu_svc) {
    widen_margin_past_largest_nu(formulation.nu, problem, weights, ends);
  }
  if (formulation.task == Task::one_class) {
    ends.lowest[0] = ends.highest[0] = std::min(ends.level(0), level_below_inliers(solved));
  } else if (solved.report.status == Status::rounding && !problem.relative_to_margin) {
    level_by_median(problem, solved);
  }
  Fitted fitted{.coefficients = problem.coefficients(solved.values), .report = solved.report};
  // Dividing by the margin puts the free support vectors at +1 and -1.
  double unit = 1;
  if (problem.relative_to_margin) {
    unit = std::max(ends.margin(), solved.report.status == Status::optimal ? 0 : ends.gap());
    if (!(unit > 1e-250 * problem.totals[0])) unit = 1;
  }
  if (solved.kernel_sums.empty()) {
    fitted.report.dual_objective = fitted.report.duality_gap = std::nan("");
  } else {
    measure_objectives(problem, solved, targets, unit, fitted.report);
  }
  fitted.report.gap /= unit;
  const double level = problem.groups() == 2 ? (ends.level(0) + ends.level(1)) / 2 : ends.level(0);
  fitted.intercept = problem.target_origin - level / unit;
  fitted.kernel_sums = std::move(solved.kernel_sums);
  fitted.kernel_sums.resize(problem.rows, 0.0);
  for (double& coefficient : fitted.coefficients) coefficient /= unit;
  for (double& sum : fitted.kernel_sums) sum /= unit;

  if (formulation.task == Task::nu_svc) {
    fitted.box = 1 / (mean_positive(weights) * unit);
  } else if (formulation.task == Task::one_class) {
    fitted.box = 1;
  } else {
    fitted.box = formulation.squared_loss ? kInfinity : formulation.cost;
  }
  return fitted;
}

}  // namespace svmcore
