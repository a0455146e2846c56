#pragma once

// One row of any length against a vector of float64, for solvers that keep w explicitly.

#include "simd/vector.hpp"

namespace svmcore::simd {
namespace {

template <class T>
double dot(const T* row, const double* vector, Count length) {
  constexpr Count kStep = kLanes<double>;
  constexpr int kChains = 4;
  Wides sums[kChains] = {};
  Count at = 0;
  for (; at + kChains * kStep <= length; at += kChains * kStep) {
    SVMCORE_UNROLL
    for (int k = 0; k < kChains; ++k) {
      sums[k] += load_widened(row + at + k * kStep) * load(vector + at + k * kStep);
    }
  }
  for (; at + kStep <= length; at += kStep) sums[0] += load_widened(row + at) * load(vector + at);
  double rest = 0;
  for (; at < length; ++at) rest += double{row[at]} * vector[at];
  return lane_sum<double>((sums[0] + sums[1]) + (sums[2] + sums[3])) + rest;
}

template <class T>
void add_scaled(const T* row, double factor, Count length, double* vector) {
  Count at = 0;
  for (; at + kLanes<double> <= length; at += kLanes<double>) {
    store(vector + at, load(vector + at) + factor * load_widened(row + at));
  }
  for (; at < length; ++at) vector[at] += factor * double{row[at]};
}

}  // namespace
}  // namespace svmcore::simd
