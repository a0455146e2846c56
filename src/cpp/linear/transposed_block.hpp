#pragma once

#include "base/buffer.hpp"
#include "data/matrix.hpp"
#include "simd/dispatch.hpp"

namespace svmcore::linear {

// Multiplies the transpose of up to `most_rows` dense rows with many functions' factors, in the
// precision T, one strip of columns at a time.
template <class T>
class TransposedBlock {
 public:
  TransposedBlock(Index most_rows, Index functions)
      : most_rows_(most_rows), functions_(functions) {}

  // sums[function][column] += the sum over the rows of factors[row][function] table[row][column].
  // `factors` begins with those of the first of the rows.
  template <class Value>
  void add(const DenseView<Value>& table, Range rows, const double* factors, double* sums) {
    const Index depth = rows.size();
    const Index strip = routines_.strip;
    for (Index i = 0; i < depth; ++i) {
      for (Index k = 0; k < functions_; ++k)
        by_function_[k * most_rows_ + i] = static_cast<T>(factors[i * functions_ + k]);
    }
    for (Index column = 0; column < table.columns; column += strip) {
      const Index count = std::min(strip, table.columns - column);
      for (Index i = 0; i < depth; ++i)
        std::copy_n(table.row(rows.begin + i) + column, count, panel_.data() + i * strip);
      routines_.dense_measure[0](by_function_.data(), most_rows_, panel_.data(), depth,
                                 {functions_, ceil_div(count, routines_.lanes), strip},
                                 block_.data());
      for (Index k = 0; k < functions_; ++k)
        routines_.add_scaled(block_.data() + k * strip, 1, count,
                             sums + k * table.columns + column);
    }
  }

 private:
  const simd::Routines<T>& routines_ = simd::routines<T>();
  Index most_rows_;
  Index functions_;
  Buffer<T> by_function_{functions_ * most_rows_};
  Buffer<T> panel_{routines_.strip * most_rows_, T{0}};
  Buffer<T> block_{round_up(functions_, simd::kRowGroup) * routines_.strip};
};

}  // namespace svmcore::linear
