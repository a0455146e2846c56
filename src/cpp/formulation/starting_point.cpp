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

// Scales a group to its sum. What was at a bound before belongs at the bound afterwards, and shows
// itself as a tie at the largest share of a bound. Other variables that are merely near one stay
// free, or a fit that is resumed again and again would lose its progress each time.
void rescale(const Problem& problem, int group, std::vector<double>& values) {
  constexpr double kTie = 1 - 1e-9;
  constexpr double kNear = 0.95;
  const double sum = group_sum(problem, group, values);
  const bool scales = problem.totals[group] != 0 && sum != 0;
  const auto bound = [&](Index v) { return values[v] > 0 ? problem.upper[v] : problem.lower[v]; };
  const auto share = [&](Index v) {
    return problem.group_of(v) == group && values[v] != 0 ? values[v] / bound(v) : 0.0;
  };
  std::array<double, 2> largest{};
  for (Index v = 0; v < problem.variables(); ++v) {
    if (scales && problem.group_of(v) == group) values[v] *= problem.totals[group] / sum;
    largest = {std::max(largest[0], share(v)), std::clamp(share(v), largest[1], largest[0])};
  }
  const bool tied = scales && largest[0] >= kNear && largest[1] >= kTie * largest[0];
  const double at_bound = kTie * (tied ? std::min(largest[0], 1.0) : 1.0);
  for (Index v = 0; v < problem.variables(); ++v) {
    if (share(v) >= at_bound) values[v] = bound(v);
  }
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
    for (int group = 0; group < problem.groups(); ++group) rescale(problem, group, values);
  }
  for (int group = 0; group < problem.groups(); ++group) repair_sum(problem, group, values);
  return values;
}

}  // namespace svmcore
