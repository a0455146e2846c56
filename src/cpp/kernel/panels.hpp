#pragma once

#include "kernel/inverted_index.hpp"

namespace svmcore {

// Points laid across the vector lanes, so that one streamed row meets many of them at once.
// They are taken in groups of `group_width`.
template <class T>
struct Panels {
  Points<T> points;
  Index group_width = 0;
  // For each measure, one of these.
  std::vector<Buffer<T>> packed;
  std::vector<std::vector<InvertedIndex<T>>> indexed;  // by group

  Index size() const { return points.size(); }
};

template <class T>
Panels<T> pack(const KernelPlan& plan, Points<T> points, Team& team);

// Writes rows of `width` features as the strips of a dense panel, padded with zeros.
template <class T>
void pack_strips(const T* rows, Index count, Index width, T* panel);

// One measure between some streamed rows and the group of panels that begins at `first_column`.
template <class T>
void compute_measure(const KernelPlan& plan, Index measure, const Points<T>& rows, Index first_row,
                     const Panels<T>& panels, Index first_column, simd::Shape shape, T* out);

}  // namespace svmcore
