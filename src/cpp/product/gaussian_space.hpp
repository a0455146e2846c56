#pragma once

#include "kernel/decay.hpp"
#include "kernel/summands.hpp"
#include "product/training_rows.hpp"

namespace svmcore {

// One Gaussian term of a kernel, on axes that are scaled so that it is weight 2^(-|x - z|^2 / 2).
struct GaussianSpace {
  // With `all_columns` it also suits rows that the plan has not seen.
  GaussianSpace(const TrainingRows& data, const Gaussian& gaussian, bool all_columns);

  bool has_few_axes() const { return axes.size() <= simd::kFewFeatures; }

  double weight;
  Axes axes;
  Axes finer_axes;  // in which it is weight 2^(-|x - z|^2)
  // The axes on which most rows share one value, with that value. None if they are too few to pay.
  std::vector<std::pair<std::int32_t, double>> usual_values;
  double far_share = 0;  // of the pairs whose values are below the last digit of float32
  double cycles = 0;     // for a value that is not skipped
};

}  // namespace svmcore
