// The dual programme of each task, and how to read its solution. The table at the end pairs them.

#include "formulation/formulation.hpp"

#include <algorithm>
#include <optional>

#include "formulation/reading.hpp"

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

// For the formulations whose variables are bounded by C, if at all.
Fitted read_with_cost(const Formulation& formulation, const Problem& problem, Doubles y,
                      Doubles /*weights*/, Solved solved) {
  if (solved.report.status == Status::rounding && !problem.relative_to_margin) {
    level_by_median(problem, solved);
  }
  const double box = formulation.squared_loss ? kInfinity : formulation.cost;
  return read_function(problem, y, std::move(solved), box);
}

// nu-SVC finds the nearest points of the classes' reduced convex hulls: p = 0, |b| <= w, and each
// class sums to nu W / 2. The hard margin is the same with whole hulls, and has no nu. Unlike its
// usual dual, this stays bounded when the classes overlap, and the margin then shrinks to zero.
void build_nearest_points(Problem& problem, std::optional<double> nu, Doubles y, Doubles weights) {
  const double unit = mean_positive(weights);
  std::array<double, 2> class_weights{};
  for (Index row = 0; row < problem.rows; ++row) {
    const double limit = !nu && weights[row] > 0 ? kInfinity : weights[row] / unit;
    add_variable(problem, y[row], limit, 0);
    problem.group.push_back(y[row] > 0 ? 0 : 1);
    class_weights[problem.group.back()] += limit;
  }
  const double wanted = nu ? *nu * sum_of(class_weights) / 2 : 1;
  const double total = std::min({wanted, class_weights[0], class_weights[1]});
  problem.totals = {total, -total};
  problem.relative_to_margin = true;
}

// C-SVC: b = y a, with p = -y and sum b = 0.
void build_c_svc(Problem& problem, const Formulation& formulation, Doubles y, Doubles weights) {
  if (std::isinf(formulation.cost)) return build_nearest_points(problem, std::nullopt, y, weights);
  for (Index row = 0; row < problem.rows; ++row) {
    add_slack_variable(problem, formulation, y[row], weights[row], -y[row]);
  }
}

void build_nu_svc(Problem& problem, const Formulation& formulation, Doubles y, Doubles weights) {
  build_nearest_points(problem, formulation.nu, y, weights);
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

Fitted read_nu_svc(const Formulation& formulation, const Problem& problem, Doubles y,
                   Doubles weights, Solved solved) {
  widen_margin_past_largest_nu(formulation.nu, problem, weights, solved.extremes);
  const double box = 1 / (mean_positive(weights) * unit_of(problem, solved));
  return read_function(problem, y, std::move(solved), box);
}

// Targets far from zero would leave the gradients few digits. Subtracting one of them is exact.
void choose_target_origin(Problem& problem, Doubles y) {
  const auto [least, greatest] = std::ranges::minmax(y);
  if (std::abs(least) > 1e3 * (greatest - least)) problem.target_origin = least;
}

// Regression: a row has b+ >= 0 with p = epsilon - y, and b- <= 0 with p = -epsilon - y.
void add_tube(Problem& problem, const Formulation& formulation, double epsilon, Doubles y,
              Doubles weights) {
  choose_target_origin(problem, y);
  for (const double sign : {1.0, -1.0}) {
    for (Index row = 0; row < problem.rows; ++row) {
      add_slack_variable(problem, formulation, sign, weights[row],
                         sign * epsilon - (y[row] - problem.target_origin));
    }
  }
}

void build_epsilon_svr(Problem& problem, const Formulation& formulation, Doubles y,
                       Doubles weights) {
  add_tube(problem, formulation, formulation.epsilon, y, weights);
}

// nu-SVR has no epsilon, and fixes the sum of each kind of variable at C nu W / 2 instead.
void build_nu_svr(Problem& problem, const Formulation& formulation, Doubles y, Doubles weights) {
  add_tube(problem, formulation, 0, y, weights);
  problem.group.assign(problem.rows, 0);
  problem.group.resize(2 * problem.rows, 1);
  const double total = formulation.cost * formulation.nu * sum_of(weights) / 2;
  problem.totals = {total, -total};
}

// The pinball loss of the quantile q has no tube, so one variable serves both sides of a row:
// p = -y, and -C (1 - q) w <= b <= C q w.
void build_quantile(Problem& problem, const Formulation& formulation, Doubles y, Doubles weights) {
  choose_target_origin(problem, y);
  for (Index row = 0; row < problem.rows; ++row) {
    problem.linear.push_back(problem.target_origin - y[row]);
    problem.lower.push_back(-formulation.cost * ((1 - formulation.quantile) * weights[row]));
    problem.upper.push_back(formulation.cost * (formulation.quantile * weights[row]));
  }
}

// One-class: p = -y, 0 <= b <= w, and sum b = nu W. When that sum is small so are all gradients,
// and any point would pass an absolute tolerance. Outlier detection has y = 0; the smallest
// enclosing ball has y = k(x, x) / 2 and a sum of 1.
void build_one_class(Problem& problem, const Formulation& formulation, Doubles y, Doubles weights) {
  for (Index row = 0; row < problem.rows; ++row) add_variable(problem, 1, weights[row], 0 - y[row]);
  problem.totals[0] = formulation.nu * sum_of(weights);
  problem.tolerance_scale = std::min(problem.totals[0], 1.0);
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

Fitted read_one_class(const Formulation& /*formulation*/, const Problem& problem, Doubles y,
                      Doubles /*weights*/, Solved solved) {
  Extremes& ends = solved.extremes;
  ends.lowest[0] = ends.highest[0] = std::min(ends.level(0), level_below_inliers(solved));
  return read_function(problem, y, std::move(solved), 1);
}

struct Recipe {
  bool classifies;
  Index variables_per_row;
  void (*build)(Problem&, const Formulation&, Doubles y, Doubles weights);
  Fitted (*read)(const Formulation&, const Problem&, Doubles y, Doubles weights, Solved);
};

// In the order of Task.
constexpr std::array kRecipes{
    Recipe{true, 1, build_c_svc, read_with_cost},
    Recipe{true, 1, build_nu_svc, read_nu_svc},
    Recipe{false, 2, build_epsilon_svr, read_with_cost},
    Recipe{false, 2, build_nu_svr, read_with_cost},
    Recipe{false, 1, build_one_class, read_one_class},
    Recipe{false, 1, build_quantile, read_with_cost},
};
static_assert(kRecipes.size() == kTaskNames.size());

const Recipe& recipe_of(Task task) { return kRecipes.at(static_cast<std::size_t>(task)); }

}  // namespace

bool Formulation::classifies() const { return recipe_of(task).classifies; }

Problem build_problem(const Formulation& formulation, Doubles targets, Doubles weights) {
  const Recipe& recipe = recipe_of(formulation.task);
  Problem problem{.rows = std::ssize(weights)};
  for (auto* array : {&problem.linear, &problem.lower, &problem.upper}) {
    array->reserve(problem.rows * recipe.variables_per_row);
  }
  recipe.build(problem, formulation, targets, weights);
  require(std::isfinite(problem.totals[0]), "C times the sum of the weights must be finite");
  return problem;
}

Fitted read_solution(const Formulation& formulation, const Problem& problem, Doubles targets,
                     Doubles weights, Solved solved) {
  return recipe_of(formulation.task)
      .read(formulation, problem, targets, weights, std::move(solved));
}

}  // namespace svmcore
