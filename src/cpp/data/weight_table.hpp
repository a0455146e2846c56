#pragma once

#include "base/buffer.hpp"
#include "data/matrix.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {

// The coefficients of several linear functions, laid out for products with dense rows. A value
// depends on its own row alone, bit for bit.
class WeightTable {
 public:
  // weight(function, column) gives each coefficient.
  template <class Weight>
  WeightTable(Index functions, Index columns, Weight weight)
      : functions_(functions), columns_(columns), is_panel_(functions >= kFewestForPanel) {
    const Index strip = simd::routines<double>().strip;
    const Index width = is_panel_ ? round_up(functions, strip) : functions;
    weights_ = Buffer<double>(width * columns, 0.0);
    for (Index k = 0; k < functions; ++k) {
      double* first =
          weights_.data() + (is_panel_ ? (k - k % strip) * columns + k % strip : k * columns);
      for (Index j = 0; j < columns; ++j) first[is_panel_ ? j * strip : j] = weight(k, j);
    }
  }

  // out[r][function] for some rows of a table.
  template <class T>
  void multiply(const DenseView<T>& table, Range rows, double* out) const {
    if (!is_panel_) {
      for (Index r = rows.begin; r < rows.end; ++r) {
        for (Index k = 0; k < functions_; ++k)
          *out++ = simd::routines<T>().dot(table.row(r), weights_.data() + k * columns_, columns_);
      }
      return;
    }
    const simd::Routines<double>& routines = simd::routines<double>();
    const Index stride = round_up(functions_, routines.lanes);
    Buffer<double> block(kRows * stride);
    Buffer<double> widened(std::is_same_v<T, double> ? 0 : kRows * columns_);
    for (Index first = rows.begin; first < rows.end; first += kRows) {
      const simd::Shape shape{std::min(kRows, rows.end - first), stride / routines.lanes, stride};
      if constexpr (std::is_same_v<T, double>) {
        routines.dense_measure[0](table.row(first), table.stride, weights_.data(), columns_, shape,
                                  block.data());
      } else {
        for (Index r = 0; r < shape.rows; ++r)
          std::copy_n(table.row(first + r), columns_, widened.data() + r * columns_);
        routines.dense_measure[0](widened.data(), columns_, weights_.data(), columns_, shape,
                                  block.data());
      }
      for (Index r = 0; r < shape.rows; ++r)
        out = std::copy_n(block.data() + r * stride, functions_, out);
    }
  }

 private:
  static constexpr Index kFewestForPanel = 5;  // fewer functions would leave most lanes idle
  static constexpr Index kRows = simd::kRowGroup;

  Index functions_;
  Index columns_;
  bool is_panel_;
  Buffer<double> weights_;
};

}  // namespace svmcore
