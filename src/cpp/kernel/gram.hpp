#pragma once

#include "kernel/panels.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {

// A scan advances by this many rows, or a multiple. Such a block stays in the first-level cache.
inline constexpr Index kBlockRows = 4 * simd::kRowGroup;

// Kernel values of some streamed rows against one group of panels. They are valid during the call.
template <class T>
struct Block {
  const T* values;
  simd::Shape shape;
  Index first_row;
  Index first_column;
  Index columns;

  const T* row(Index r) const { return values + r * shape.stride; }

  // out[column][row - origin] = the value at that row and column of the whole scan.
  void write_transposed(Index origin, T* const* out) const {
    simd::routines<T>().transpose(values, shape, columns, out + first_column, first_row - origin);
  }
};

// The one way to kernel values. Dense and sparse data, and all kernels, differ only beneath it.
//
// A value depends on its two rows alone, bit for bit, and not on the block that it is part of.
template <class T>
class Gram {
 public:
  explicit Gram(const KernelPlan& plan) : plan_(plan) {}

  Points<T> points(const Inputs& inputs, std::vector<Index> rows, Team& team) const {
    return gather<T>(plan_, inputs, std::move(rows), team);
  }
  Panels<T> panels(const Inputs& inputs, std::vector<Index> rows, Team& team) const {
    return pack(plan_, points(inputs, std::move(rows), team), team);
  }

  // Shares out `rows` streamed rows, each of which meets `columns` packed ones.
  void split(Index rows, Index columns, Team& team,
             const std::function<void(Index, Index)>& task) const;

  // What `split` goes by: ranges of streamed rows begin at a multiple of this, and one row costs
  // that.
  Index row_grain() const;
  double cycles_for(Index columns) const;

  // Shows `use` every value between some of the rows and some whole groups of the panels.
  using Use = std::function<void(const Block<T>&)>;
  void scan(const Points<T>& rows, Range row_range, const Panels<T>& panels, Range column_range,
            Team& team, const Use& use) const;
  void scan(const Points<T>& rows, Index begin, Index end, const Panels<T>& panels, Team& team,
            const Use& use) const {
    scan(rows, {begin, end}, panels, {0, panels.size()}, team, use);
  }

  // out[r * stride + c] = k(row r, column c), on all threads.
  void fill(const Points<T>& rows, const Panels<T>& panels, T* out, Index stride, Team& team) const;

 private:
  const KernelPlan& plan_;
};

}  // namespace svmcore
