#pragma once

#include "kernel/plan.hpp"

namespace svmcore {

// Generous bounds on the rounding error of kernel values in float32, between one query and any
// support vector. For each measure, `query` has s(x, x) and `largest` the greatest s(z, z).

// For plain RBF, as a share of the value.
double relative_float32_error(const KernelPlan& plan, Doubles query, Doubles largest);

// For any kernel, by following the errors through its operations. Infinite if none is known.
double absolute_float32_error(const KernelPlan& plan, Doubles query, Doubles largest);

}  // namespace svmcore
