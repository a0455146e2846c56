// The Hessian's product for many functions and dense rows, in float32. It only steers Newton's
// step.

#include "linear/design.hpp"
#include "linear/transposed_block.hpp"

namespace svmcore::linear {
namespace {

constexpr Index kDepth = 192;  // rows in one block

// Adds X' curve(X w) over one block of rows after another, to sums[function][column].
class RoughProduct {
 public:
  RoughProduct(const float* w_panel, Index columns, Index functions)
      : w_panel_(w_panel), columns_(columns), functions_(functions) {}

  template <class RowAt>
  void add(Range rows, RowAt row_at, const Design::Curve& curve, Vector& values, double* sums) {
    const Index depth = rows.size();
    for (Index i = 0; i < depth; ++i)
      std::copy_n(row_at(rows.begin + i).values, columns_, table_.data() + i * columns_);
    routines_.dense_measure[0](table_.data(), columns_, w_panel_, columns_,
                               {depth, stride_ / routines_.lanes, stride_}, by_row_.data());
    double* own = values.data() + rows.begin * functions_;
    for (Index i = 0; i < depth; ++i)
      std::copy_n(by_row_.data() + i * stride_, functions_, own + i * functions_);
    curve(rows, values.data());
    transposed_.add(DenseView<float>{table_.data(), columns_, columns_}, {0, depth}, own, sums);
  }

 private:
  const simd::Routines<float>& routines_ = simd::routines<float>();
  const float* w_panel_;
  Index columns_;
  Index functions_;
  Index stride_ = round_up(functions_, routines_.lanes);
  Buffer<float> table_{kDepth * columns_};
  Buffer<float> by_row_{round_up(kDepth, simd::kRowGroup) * stride_};
  TransposedBlock<float> transposed_{kDepth, functions_};
};

}  // namespace

void Design::add_curved_roughly(const Curve& curve, Doubles w, Vector& values, Vector& out,
                                TimedTeam& team) const {
  const Index functions = std::ssize(w) / columns();
  // The product is linear, so w can be brought into the range of float32 first.
  double unit = std::numeric_limits<double>::min();
  for (const double value : w) unit = std::max(unit, std::abs(value));
  const Index strip = simd::routines<float>().strip;
  Buffer<float> panel(round_up(functions, strip) * columns(), 0.0F);
  for (Index j = 0; j < columns(); ++j) {
    for (Index k = 0; k < functions; ++k) {
      panel[(k - k % strip) * columns() + j * strip + k % strip] =
          static_cast<float>(w[j * functions + k] / unit);
    }
  }
  values.resize(rows_ * functions);
  Vector by_function(out.size(), 0.0);
  const double cycles = product_cycles() * static_cast<double>(values.size()) / 8;
  accumulate(cycles, by_function, team, [&](Range range, double* sums) {
    RoughProduct product(panel.data(), columns(), functions);
    with_rows([&](auto row_at) {
      for (Index first = range.begin; first < range.end; first += kDepth)
        product.add({first, std::min(range.end, first + kDepth)}, row_at, curve, values, sums);
    });
  });
  for (Index j = 0; j < columns(); ++j) {
    for (Index k = 0; k < functions; ++k)
      out[j * functions + k] += unit * by_function[k * columns() + j];
  }
}

}  // namespace svmcore::linear
