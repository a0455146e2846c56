#pragma once

// The passes over a tile that one SMO step makes, and the pass over all rows that selection makes.

#include "simd/vector.hpp"

namespace svmcore::simd {
namespace {

template <class T>
constexpr T kHuge = static_cast<T>(__builtin_inf());

// The least value offered so far in each lane, and where it was. Positions are held as floating
// point numbers, which is exact for any tile and spares conversions.
template <class T>
struct Least {
  Vec<T> value = splat(kHuge<T>);
  Vec<T> where{};

  SVMCORE_INLINE void offer(Vec<T> offered, Vec<T> position) {
    where = offered < value ? position : where;
    value = min(offered, value);
  }
  SVMCORE_INLINE Count position_of(T least) const {
    const T first = lane_min<T>(value == least ? where : splat(kHuge<T>));
    return first < kHuge<T> ? static_cast<Count>(first) : 0;
  }
};

template <class T>
SVMCORE_INLINE Vec<T> lane_numbers() {
  Vec<T> numbers{};
  for (int lane = 0; lane < kLanes<T>; ++lane) numbers[lane] = static_cast<T>(lane);
  return numbers;
}

template <class T, class Gradient>
SVMCORE_INLINE Violation<T> worst_violation(Movable<T> movable, Count vectors, Gradient gradient) {
  Least<T> lowest;
  Vec<T> highest = splat(-kHuge<T>);
  Vec<T> position = lane_numbers<T>();
  for (Count at = 0; at < vectors * kLanes<T>; at += kLanes<T>, position += T{kLanes<T>}) {
    const Vec<T> value = gradient(at);
    lowest.offer(value + load(movable.rise + at), position);
    highest = max(value + load(movable.fall + at), highest);
  }
  const T least = lane_min<T>(lowest.value);
  return {lowest.position_of(least), least, lane_max<T>(highest)};
}

template <class T>
Violation<T> scan(const T* gradient, Movable<T> movable, Count vectors) {
  return worst_violation(movable, vectors, [=](Count at) { return load(gradient + at); });
}

template <class T>
Violation<T> step_and_scan(T* gradient, T step, const T* rising_row, const T* falling_row,
                           Movable<T> movable, Count vectors) {
  return worst_violation(movable, vectors, [=](Count at) {
    const Vec<T> value =
        load(gradient + at) + step * (load(rising_row + at) - load(falling_row + at));
    store(gradient + at, value);
    return value;
  });
}

// Moving i up and j down can lower the objective by (g_j - g_i)^2 / (2 (K_ii + K_jj - 2 K_ij)).
template <class T>
Count best_partner(const T* gradient, const T* fall, const T* diagonal, const T* riser_row,
                   T riser_gradient, T riser_diagonal, T least_curvature, Count vectors) {
  Least<T> loss;
  Vec<T> position = lane_numbers<T>();
  for (Count at = 0; at < vectors * kLanes<T>; at += kLanes<T>, position += T{kLanes<T>}) {
    const Vec<T> slope = max(load(gradient + at) + load(fall + at) - riser_gradient, Vec<T>{});
    const Vec<T> curvature = riser_diagonal + load(diagonal + at) - T{2} * load(riser_row + at);
    loss.offer(-slope * slope / max(curvature, splat(least_curvature)), position);
  }
  const T least = lane_min<T>(loss.value);
  return least < 0 ? loss.position_of(least) : -1;
}

template <class T>
void run_minima(const T* values, const T* offsets, T sign, Count run, Count runs, T* out) {
  for (Count index = 0; index < runs; ++index, values += run, offsets += run) {
    Vec<T> least = splat(kHuge<T>);
    for (Count at = 0; at < run; at += kLanes<T>) {
      least = min(sign * (load(values + at) + load(offsets + at)), least);
    }
    out[index] = lane_min<T>(least);
  }
}

}  // namespace
}  // namespace svmcore::simd
