#pragma once

#include <optional>
#include <span>

#include "base/types.hpp"
#include "simd/routines.hpp"

namespace svmcore {

// A grid of Chebyshev nodes in a box, so fine that the Gaussian 2^(-|x - z|^2) about any z is, all
// over the box, close to the polynomial through its values at the nodes. So is a sum of Gaussians.
template <class T>
class ChebyshevGrid {
 public:
  // The most sources in one sum on a grid, and the largest `error` that a grid may have.
  static constexpr Index kMostSources = 8192;
  static constexpr double kLargestError = 0x1p15 * (std::numeric_limits<T>::epsilon() / 2);

  // Empty if the box is too large.
  static std::optional<ChebyshevGrid> covering(std::span<const T> centre,
                                               std::span<const T> half_width);

  const simd::Grid<T>& axes() const { return grid_; }
  Index nodes() const { return rows_ * columns_; }
  // The lines of scratch that the vector routines need.
  Index lines() const { return axis_nodes_ + rows_ + columns_; }

  // A bound on the error of an interpolated sum, by truncation and by rounding, as a share of the
  // sum of its coefficients' sizes.
  double error() const { return error_; }
  // The work of an interpolated sum, in kernel values that take as long.
  double cost(double sources, double targets) const;

 private:
  simd::Grid<T> grid_{};
  Index rows_ = 1;
  Index columns_ = 1;
  Index axis_nodes_ = 0;
  double error_ = 0;
};

}  // namespace svmcore
