#pragma once

#include "linear/problem.hpp"

namespace svmcore::linear {

enum class LossKind : std::uint8_t {
  hinge,
  squared_hinge,
  epsilon_insensitive,
  squared_epsilon_insensitive,
  logistic,
  multinomial,
};

// One problem, on some of the members.
struct Job {
  std::vector<Range> members;
  std::vector<Index> signs;  // by range: the target of all its members, or 0 if they have their own
  // Where to start, if known: w and the intercepts by function, or coefficients by row.
  Doubles coef;
  Doubles intercepts;
  Doubles beta;
  // By member, if it has others than the request's.
  Doubles targets;
  Doubles costs;
};

struct Request {
  LossKind loss = LossKind::hinge;
  double epsilon = 0;
  bool l1 = false;
  Bias bias = Bias::free;
  double intercept_scaling = 1;  // a penalised bias is this times a penalised coefficient
  Index functions = 1;           // of each job: the classes, for the multinomial loss
  Indices rows;                  // member m is row rows[m] of the matrix
  Doubles targets;               // by member: a number, the number of a class, or positive for +1
  Doubles costs;                 // by member: C times its weight
  Options options;
  Method method = Method::automatic;
};

struct Outcome {
  Vector coef;  // [function][feature]; for a dual answer only if it is better than X'beta
  Vector intercepts;
  Vector beta;             // by row of the job; only for a dual answer, like the next
  Vector values;           // f
  double sensitivity = 0;  // the most that a unit change of one beta moves f between two rows
  Report report;
};

// Solves the jobs side by side. Those on all members share one copy of the data.
std::vector<Outcome> fit(const Matrix& matrix, const Request& request, const std::vector<Job>& jobs,
                         Monitor& monitor, Team& team);

}  // namespace svmcore::linear
