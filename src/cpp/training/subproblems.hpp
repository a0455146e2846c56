#pragma once

#include "base/scheme.hpp"
#include "formulation/formulation.hpp"
#include "training/backend.hpp"

namespace svmcore {

enum class PrecisionChoice : std::uint8_t { automatic, float32, float64 };

// The coefficients of all functions, in the slots of their Scheme.
struct Coefficients {
  std::vector<Index> support;  // members, rising
  std::vector<double> values;  // [slot][position in support]
  // [slot][member]: each function's value, less its intercept, on the members of its subproblem.
  // Optional. It spares a warm start its first pass, and gives rows of weight zero their values.
  std::vector<double> kernel_sums;
};

struct TrainingRequest {
  Formulation formulation;
  Scheme scheme;
  // Both are by member, or [slot][member] if each function has its own.
  Doubles targets;  // read only for the parts without a sign; +1 or -1 if the task classifies
  Doubles weights;
  std::vector<double> quantiles;  // by function, in place of the formulation's; or empty
  SolverOptions options;
  PrecisionChoice precision = PrecisionChoice::automatic;
  Coefficients start;  // empty for a cold start
  bool keep_kernel_sums = false;
  // Only these functions are solved, and the others keep zeros. Empty for all of them.
  std::vector<Index> functions;
};

struct Solution {
  Coefficients coefficients;
  std::vector<double> intercepts;  // by function, like the next two
  std::vector<double> boxes;
  std::vector<Report> reports;
};

// Solves the subproblem of each of the scheme's functions on the backend.
Solution train(Backend& backend, const TrainingRequest& request, Monitor& monitor, Team& team);

}  // namespace svmcore
