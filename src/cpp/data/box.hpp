#pragma once

#include "base/types.hpp"

namespace svmcore {

// The least box around some points.
struct Box {
  std::vector<double> low;
  std::vector<double> high;

  explicit Box(Index axes = 0) : low(axes, kInfinity), high(axes, -kInfinity) {}

  template <class T>
  void include(const T* point) {
    for (Index k = 0; k < std::ssize(low); ++k) {
      low[k] = std::min<double>(low[k], point[k]);
      high[k] = std::max<double>(high[k], point[k]);
    }
  }
  void include(const Box& other) {
    include(other.low.data());
    include(other.high.data());
  }
};

}  // namespace svmcore
