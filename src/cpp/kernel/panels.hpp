#pragma once

#include "kernel/points.hpp"

namespace svmcore {

// Points laid across the vector lanes, so that one streamed row meets many of them at once.
// They are taken in groups of `group_width`.
template <class T>
struct Panels {
  Points<T> points;
  Index group_width = 0;
  // For each measure. Empty for a wide sparse one, whose groups are built as they are needed.
  std::vector<Buffer<T>> packed;

  Index size() const { return points.size(); }
};

bool is_wide_sparse(const Frame& frame);

template <class T>
Panels<T> pack(const KernelPlan& plan, Points<T> points, Team& team);

// Writes rows of `width` features as the strips of a dense panel, padded with zeros.
template <class T>
void pack_strips(const T* rows, Index count, Index width, T* panel);

// Computes one measure between streamed rows and one group of panels at a time. It owns the
// scratch memory for that, so each task makes its own.
template <class T>
class MeasureBlocks {
 public:
  MeasureBlocks(const KernelPlan& plan, Index measure, const Points<T>& rows,
                const Panels<T>& panels);
  ~MeasureBlocks();
  MeasureBlocks(MeasureBlocks&&) noexcept = default;
  MeasureBlocks(const MeasureBlocks&) = delete;
  MeasureBlocks& operator=(const MeasureBlocks&) = delete;

  void choose_group(Index first_column, Index columns);
  void compute(Index first_row, simd::Shape shape, T* out);

 private:
  void build_wide_group();
  void forget_wide_group() noexcept;
  void compute_external(Index first_row, simd::Shape shape, T* out);

  const Frame& frame_;
  Index measure_;
  const Points<T>& rows_;
  const Panels<T>& panels_;
  Index first_column_ = 0;
  Index columns_ = 0;

  // A wide group holds only the features that its members have. `slots` says where; slot 0 is all
  // zeros, and stands for every other feature.
  struct WideGroup {
    Buffer<T> panel;
    std::vector<std::uint32_t> slots;
    std::vector<std::uint32_t> features;
  };
  static std::vector<std::unique_ptr<WideGroup>>& spare_groups();
  std::unique_ptr<WideGroup> wide_;
};

}  // namespace svmcore
