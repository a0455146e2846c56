#pragma once

#include "smo/outer_loop.hpp"

namespace svmcore {

enum class Task : std::uint8_t { c_svc, nu_svc, epsilon_svr, nu_svr, one_class, quantile };
// Their names in python/svmcore/_spec/tasks.py, in the same order.
inline constexpr auto kTaskNames = {"svc", "nu_svc", "svr", "nu_svr", "one_class", "quantile_svr"};

struct Formulation {
  Task task = Task::c_svc;
  double cost = 1;  // C
  double nu = 0.5;
  double epsilon = 0.1;
  double quantile = 0.5;
  bool squared_loss = false;  // for c_svc and epsilon_svr

  bool classifies() const;
};

// One decision function: f(x) = sum of coefficients[row] k(row, x) + intercept.
struct Fitted {
  std::vector<double> coefficients;
  std::vector<double> kernel_sums;  // f - intercept on each row
  double intercept = 0;
  double box = 0;  // a row of weight w has |coefficient| <= box w
  Report report;
};

// Targets are +1 and -1 for classification. A row of weight zero gets a box of zero width.
Problem build_problem(const Formulation& formulation, Doubles targets, Doubles weights);

// A feasible point near the given coefficients, which may be empty.
std::vector<double> starting_point(const Problem& problem, Doubles coefficients);

Fitted read_solution(const Formulation& formulation, const Problem& problem, Doubles targets,
                     Doubles weights, Solved solved);

}  // namespace svmcore
