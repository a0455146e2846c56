#pragma once

#include "base/deadline.hpp"
#include "base/rounding.hpp"
#include "base/team.hpp"
#include "kernel/plan.hpp"

namespace svmcore {

// One term of a sum of kernel values.
struct KernelTerm {
  Index row;  // of the inputs
  double coefficient;
  double uncertainty;  // of the coefficient, as a share of it
};

// For each of the `targets`, which are rows of the inputs, the sum of coefficient k(target, row).
//
// Values come from the caller's own numbers, with distances from their differences. They are worked
// out in float64 with a running error bound, and again in double-double where that bound would keep
// the sum from reaching `accuracy`. This costs 20 to 200 times what Gram does.
std::vector<Bounded> precise_sums(const KernelPlan& plan, const Inputs& inputs, Indices targets,
                                  std::span<const KernelTerm> terms, double accuracy,
                                  const Deadline& deadline, Team& team);

}  // namespace svmcore
