#pragma once

#include <optional>

#include "data/axes.hpp"
#include "data/box.hpp"
#include "kernel/value_error.hpp"

namespace svmcore {

// The columns of a measure as axes. Those that are constant in the plan's rows are left out, unless
// `all_columns` is set. Distances then stay the same among those rows, and can only fall for
// others.
void append_axes(Axes& axes, const Frame& frame, const Inputs& inputs, double scale,
                 bool all_columns = false);
Index axes_of(const Frame& frame);

// How fast a kernel's values vanish as the distance of one of its measures grows.
class Decay {
 public:
  // For the measure under which most pairs in a sample of the rows are too far apart to matter.
  // Empty if the kernel does not vanish with any distance among at most `most_axes` columns.
  // `largest` bounds the rows that the kernel will meet, and is infinite if they are not known.
  static std::optional<Decay> of(const KernelPlan& plan, const Inputs& inputs, Indices rows,
                                 Extents largest, Index most_axes);

  // The space of that measure, on the plan's tables or on others like them.
  Axes axes(const Inputs& inputs) const;
  // The share of the sampled pairs whose values are below the last digit of float32.
  double far_share() const { return far_share_; }
  // The same for all plans that are parts of one, if it is the same measure.
  Index identity() const {
    return frame_.measure.input * simd::kTerms + static_cast<Index>(frame_.term());
  }
  // A bound on all values.
  double peak() const { return bounds_.front(); }

  // At this distance and beyond, no value is larger in size than `bound`. It may be infinite.
  double reach(double bound) const;
  // The measure's distance between the nearest points of two boxes, or of a point and a box.
  double distance(const double* low, const double* high, const Box& other) const;

 private:
  Frame frame_;
  std::vector<double> distances_;  // rising from 0
  std::vector<double> bounds_;     // on the values from each of those on
  double far_share_ = 0;
};

}  // namespace svmcore
