#pragma once

#include "formulation/formulation.hpp"
#include "training/backend.hpp"

namespace svmcore {

enum class PrecisionChoice : std::uint8_t { automatic, float32, float64 };

// Coefficients for all class pairs, in the layout of base/class_pairs.hpp.
struct Coefficients {
  std::vector<Index> support;  // members, rising
  std::vector<double> values;  // [slot][position in support]
  // [slot][member]: each pair's decision value, less its intercept, on all rows of its two classes.
  // Optional. It spares a warm start its first pass, and gives rows of weight zero their values.
  std::vector<double> kernel_sums;
};

struct TrainingRequest {
  Formulation formulation;
  Doubles targets;  // by member; read only for regression
  Doubles weights;  // by member
  SolverOptions options;
  PrecisionChoice precision = PrecisionChoice::automatic;
  Coefficients start;  // empty for a cold start
  bool keep_kernel_sums = false;
  // Only these pairs are solved, and the others keep zeros. Empty for all of them.
  std::vector<Index> pairs;
};

struct Solution {
  Coefficients coefficients;
  std::vector<double> intercepts;  // by pair, like the next two
  std::vector<double> boxes;
  std::vector<Report> reports;
};

// Solves the problem of every pair of classes on the backend, or its one problem.
Solution train(Backend& backend, const TrainingRequest& request, Monitor& monitor, Team& team);

}  // namespace svmcore
