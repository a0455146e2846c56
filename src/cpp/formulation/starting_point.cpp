#include <algorithm>
#include <numbers>

#include "formulation/formulation.hpp"

namespace svmcore {
namespace {

// Visits every row once, in strides of the golden section, so that any prefix is spread evenly.
template <class Visit>
void visit_spread_out(Index rows, Visit visit) {
  auto stride = static_cast<Index>(static_cast<double>(rows) / std::numbers::phi) + 1;
  while (std::gcd(stride, rows) != 1) ++stride;
  for (Index visited = 0, row = 0; visited < rows && visit(row); ++visited) {
    row = (row + stride) % rows;
  }
}

double group_sum(const Problem& problem, int group, Doubles values) {
  double sum = 0;
  for (Index v = 0; v < problem.variables(); ++v) {
    if (problem.group_of(v) == group) sum += values[v];
  }
  return sum;
}

// Restores a group's sum by moving few variables, those that are already in use first.
void repair_sum(const Problem& problem, int group, std::vector<double>& values) {
  double missing = problem.totals[group] - group_sum(problem, group, values);
  double mass = std::abs(problem.totals[group]);
  for (const double value : values) mass += std::abs(value);
  const double rounding = 1e-15 * mass;
  for (const bool any : {false, true}) {
    visit_spread_out(problem.rows, [&](Index row) {
      for (Index v = row; v < problem.variables(); v += problem.rows) {
        if (std::abs(missing) <= rounding) return false;
        if (problem.group_of(v) != group || (values[v] == 0 && !any)) continue;
        const double wanted = values[v] + missing;
        const double bound = missing > 0 ? problem.upper[v] : problem.lower[v];
        const double moved =
            std::abs(bound - values[v]) <= std::abs(missing) + rounding ? bound : wanted;
        missing -= moved - values[v];
        values[v] = moved;
      }
      return true;
    });
  }
}

}  // namespace

std::vector<double> starting_point(const Problem& problem, Doubles coefficients) {
  std::vector<double> values(problem.variables(), 0.0);
  if (!coefficients.empty()) {
    for (Index v = 0; v < problem.variables(); ++v) {
      const double coefficient = coefficients[problem.row_of(v)];
      const bool allowed = coefficient > 0 ? problem.upper[v] > 0 : problem.lower[v] < 0;
      if (allowed) values[v] = coefficient;
    }
    for (int group = 0; group < problem.groups(); ++group) {
      const double sum = group_sum(problem, group, values);
      const bool rescale = problem.totals[group] != 0 && sum != 0;
      for (Index v = 0; v < problem.variables(); ++v) {
        if (problem.group_of(v) != group) continue;
        const double value = rescale ? values[v] * (problem.totals[group] / sum) : values[v];
        // What was at a bound before scaling belongs at the bound after it.
        const double reach =
            std::clamp(value * (rescale ? 1.05 : 1 + 1e-9), problem.lower[v], problem.upper[v]);
        values[v] = reach == problem.lower[v] || reach == problem.upper[v] ? reach : value;
      }
    }
  }
  for (int group = 0; group < problem.groups(); ++group) repair_sum(problem, group, values);
  return values;
}

}  // namespace svmcore
