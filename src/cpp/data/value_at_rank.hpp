#pragma once

#include <cmath>

#include "base/types.hpp"

namespace svmcore {

// One test in place of two. Either of them alone would be as good as random to the processor.
inline bool is_between(double value, double low, double high) {
  return std::min(std::max(value, low), high) == value;
}

// What would be at position `rank` if value(0) ... value(count - 1) were sorted. A sample tells the
// range in which to look, so one pass over the values is nearly all the work (Floyd and Rivest).
template <class Value>
double value_at_rank(Index count, Index rank, Value value) {
  const auto samples = static_cast<Index>(std::pow(count, 2.0 / 3));
  const auto slack = static_cast<Index>(2 * std::sqrt(samples));  // four standard deviations
  std::vector<double> values(samples);
  const auto select = [&](Index position) {
    if (position < 0 || position >= std::ssize(values))
      return position < 0 ? -kInfinity : kInfinity;
    std::ranges::nth_element(values, values.begin() + position);
    return values[position];
  };
  for (Index k = 0; k < samples; ++k) values[k] = value(k * count / samples);
  double low = select(rank * samples / count - slack);
  double high = select(rank * samples / count + slack);
  while (true) {
    values.clear();
    Index fewer = 0;
    for (Index k = 0; k < count; ++k) {
      const double one = value(k);
      fewer += one < low ? 1 : 0;
      if (is_between(one, low, high)) values.push_back(one);
    }
    if (rank < fewer) {
      low = -kInfinity;
    } else if (rank - fewer >= std::ssize(values)) {
      high = kInfinity;
    } else {
      return select(rank - fewer);
    }
  }
}

}  // namespace svmcore
