#include "product/gaussian_space.hpp"

#include <numbers>

#include "base/tuning.hpp"

namespace svmcore {

GaussianSpace::GaussianSpace(const TrainingRows& data, const Gaussian& gaussian, bool all_columns)
    : weight(gaussian.weight) {
  const NearbyTuning& tuning = kTuning.nearby;
  for (Index m = 0; m < std::ssize(gaussian.gammas); ++m) {
    if (gaussian.gammas[m] == 0) continue;
    const double squared_scale = std::numbers::log2e * gaussian.gammas[m];
    const Frame& frame = data.plan.frames()[m];
    append_axes(axes, frame, data.inputs, std::sqrt(2 * squared_scale), all_columns);
    append_axes(finer_axes, frame, data.inputs, std::sqrt(squared_scale), all_columns);
  }
  const std::vector<Index> sample = evenly_spaced(data.rows, tuning.sample_rows);
  const Index count = std::ssize(sample);
  const Index width = axes.size();
  std::vector<double> points(count * width);
  for (Index r = 0; r < count; ++r) axes.read(sample[r], points.data() + r * width);

  double unusual = 0;
  for (Index k = 0; k < width; ++k) {
    const double* column = points.data() + k;
    double candidate = 0;  // by Boyer and Moore's majority vote
    for (Index r = 0, lead = 0; r < count; ++r) {
      if (lead == 0) candidate = column[r * width];
      lead += column[r * width] == candidate ? 1 : -1;
    }
    double share = 0;
    for (Index r = 0; r < count; ++r) share += column[r * width] == candidate ? 1 : 0;
    share /= static_cast<double>(count);
    if (share < tuning.usual_share) continue;
    usual_values.emplace_back(k, candidate);
    unusual += 1 - share;
  }
  if (std::ssize(usual_values) < tuning.fewest_sparse_axes) usual_values.clear();
  const auto dense = static_cast<double>(width - std::ssize(usual_values));
  cycles = tuning.cycles_per_value + dense / 16 + (usual_values.empty() ? 0 : unusual / 3) +
           static_cast<double>(width) * tuning.cycles_per_axis;

  Index far = 0;
  for (Index r = 0; r < count / 2; ++r) {
    double squares = 0;
    for (Index k = 0; k < width; ++k) {
      const double step = points[r * width + k] - points[(r + count / 2) * width + k];
      squares += step * step;
    }
    far += squares > tuning.usual_reach ? 1 : 0;
  }
  far_share = static_cast<double>(far) / (static_cast<double>(count) / 2);
}

}  // namespace svmcore
