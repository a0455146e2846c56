#pragma once

// Vectors of the width that this translation unit is compiled for. Only simd/level.cpp includes
// this; everything has internal linkage, so that no two instruction sets share a symbol.

#include "simd/routines.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define SVMCORE_INLINE inline __attribute__((always_inline))
#define SVMCORE_UNROLL _Pragma("GCC unroll 16")

namespace svmcore::simd {
namespace {

#ifdef __AVX512F__
constexpr int kBytes = 64;
#elif defined(__AVX2__)
constexpr int kBytes = 32;
#else
constexpr int kBytes = 16;
#endif

// kRowGroup x kStripVectors sums must fit in the registers, with a few to spare.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kStripVectors = 4;
#else
constexpr int kStripVectors = 2;
#endif

template <class T>
struct Traits;

template <>
struct Traits<float> {
  using Vector = float __attribute__((vector_size(kBytes)));
  using Four = float __attribute__((vector_size(16)));
  using Bits = std::uint32_t __attribute__((vector_size(kBytes)));
  static constexpr int kMantissa = 23;
  static constexpr float kLowestExponent = -60;  // far from subnormals, which can be slow
  static constexpr float kHighestExponent = 127;
  // 2^r on [-1/2, 1/2], highest power first. Relative error 2e-7.
  static constexpr float kExp2[] = {0.0013381302537320797F, 0.009666368515385448F,
                                    0.05550381013796457F,   0.2402234903802036F,
                                    0.6931471805599453F,    1.0F};
};

template <>
struct Traits<double> {
  using Vector = double __attribute__((vector_size(kBytes)));
  using Four = double __attribute__((vector_size(32)));
  using Bits = std::uint64_t __attribute__((vector_size(kBytes)));
  static constexpr int kMantissa = 52;
  static constexpr double kLowestExponent = -900;
  static constexpr double kHighestExponent = 1023;
  // Relative error 1e-17.
  static constexpr double kExp2[] = {
      4.4549605981865186e-10, 7.072585949269223e-09, 1.0178062445845774e-07, 1.321544258792169e-06,
      1.525273382983612e-05,  0.0001540353044173605, 0.0013333558146416936,  0.009618129107606888,
      0.0555041086648216,     0.24022650695910097,   0.6931471805599453,     1.0};
};

template <class T>
using Vec = typename Traits<T>::Vector;
template <class T>
constexpr Count kLanes = kBytes / sizeof(T);
using Floats = Vec<float>;
using Wides = Vec<double>;

template <class T>
SVMCORE_INLINE Vec<T> load(const T* from) {
  Vec<T> vector;
  __builtin_memcpy(&vector, from, kBytes);
  return vector;
}

template <class T>
SVMCORE_INLINE void store(T* to, Vec<T> vector) {
  __builtin_memcpy(to, &vector, kBytes);
}

template <class T>
SVMCORE_INLINE Vec<T> splat(T value) {
  return value - Vec<T>{};
}

// The compiler does not find these single instructions from the portable form.
#ifdef __AVX512F__
#define SVMCORE_FLOATS(name) _mm512_##name##_ps
#define SVMCORE_WIDES(name) _mm512_##name##_pd
#elif defined(__AVX2__)
#define SVMCORE_FLOATS(name) _mm256_##name##_ps
#define SVMCORE_WIDES(name) _mm256_##name##_pd
#elif defined(__x86_64__)
#define SVMCORE_FLOATS(name) _mm_##name##_ps
#define SVMCORE_WIDES(name) _mm_##name##_pd
#elif defined(__aarch64__)
#define SVMCORE_FLOATS(name) v##name##q_f32
#define SVMCORE_WIDES(name) v##name##q_f64
#endif

template <class V>
SVMCORE_INLINE V min(V a, V b) {
  return a < b ? a : b;
}
template <class V>
SVMCORE_INLINE V max(V a, V b) {
  return a > b ? a : b;
}

#ifdef SVMCORE_FLOATS
SVMCORE_INLINE Floats min(Floats a, Floats b) { return SVMCORE_FLOATS(min)(a, b); }
SVMCORE_INLINE Wides min(Wides a, Wides b) { return SVMCORE_WIDES(min)(a, b); }
SVMCORE_INLINE Floats max(Floats a, Floats b) { return SVMCORE_FLOATS(max)(a, b); }
SVMCORE_INLINE Wides max(Wides a, Wides b) { return SVMCORE_WIDES(max)(a, b); }
SVMCORE_INLINE Floats root(Floats a) { return SVMCORE_FLOATS(sqrt)(a); }
SVMCORE_INLINE Wides root(Wides a) { return SVMCORE_WIDES(sqrt)(a); }
#else
template <class V>
SVMCORE_INLINE V root(V a) {
  for (unsigned lane = 0; lane < sizeof(V) / sizeof(a[0]); ++lane)
    a[lane] = __builtin_sqrt(a[lane]);
  return a;
}
#endif

// Folds the lanes of a vector into one value, by halves.
template <class T, int Bytes = kBytes, class V, class Fold>
SVMCORE_INLINE T fold_lanes(V vector, Fold fold) {
  if constexpr (Bytes == 2 * sizeof(T)) {
    return fold(vector[0], vector[1]);
  } else {
    typedef T Half __attribute__((vector_size(Bytes / 2)));  // NOLINT(modernize-use-using)
    Half halves[2];
    __builtin_memcpy(halves, &vector, Bytes);
    return fold_lanes<T, Bytes / 2>(fold(halves[0], halves[1]), fold);
  }
}

template <class T>
SVMCORE_INLINE T lane_sum(Vec<T> vector) {
  return fold_lanes<T>(vector, [](auto a, auto b) { return a + b; });
}
template <class T>
SVMCORE_INLINE T lane_min(Vec<T> vector) {
  return fold_lanes<T>(vector, [](auto a, auto b) { return a < b ? a : b; });
}
template <class T>
SVMCORE_INLINE T lane_max(Vec<T> vector) {
  return fold_lanes<T>(vector, [](auto a, auto b) { return a > b ? a : b; });
}

using HalfFloats = float __attribute__((vector_size(kBytes / 2)));

SVMCORE_INLINE Wides load_widened(const double* from) { return load(from); }
SVMCORE_INLINE Wides load_widened(const float* from) {
#ifdef __AVX512F__
  return _mm512_cvtps_pd(_mm256_loadu_ps(from));
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
  HalfFloats half;
  __builtin_memcpy(&half, from, sizeof half);
  return __builtin_convertvector(half, Wides);
#endif
}

SVMCORE_INLINE void store_narrowed(double* to, Wides vector) { store(to, vector); }
SVMCORE_INLINE void store_narrowed(float* to, Wides vector) {
  const HalfFloats half = __builtin_convertvector(vector, HalfFloats);
  __builtin_memcpy(to, &half, sizeof half);
}

// sums[lane] += vector[lane], in float64.
template <class T>
SVMCORE_INLINE void add_widened(double* sums, Vec<T> vector) {
  T lanes[kLanes<T>];
  store(lanes, vector);
  SVMCORE_UNROLL
  for (Count at = 0; at < kLanes<T>; at += kLanes<double>) {
    store(sums + at, load(sums + at) + load_widened(lanes + at));
  }
}

// A power of two is split as 2^whole 2^rest, with `whole` an integer and |rest| <= 1/2.
#ifdef __AVX512F__
SVMCORE_INLINE Floats rest_of(Floats x) { return _mm512_reduce_ps(x, _MM_FROUND_NO_EXC); }
SVMCORE_INLINE Wides rest_of(Wides x) { return _mm512_reduce_pd(x, _MM_FROUND_NO_EXC); }
SVMCORE_INLINE Floats scaled(Floats x, Floats whole) { return _mm512_scalef_ps(x, whole); }
SVMCORE_INLINE Wides scaled(Wides x, Wides whole) { return _mm512_scalef_pd(x, whole); }

template <class T>
SVMCORE_INLINE void split_exponent(Vec<T> exponent, Vec<T>& whole, Vec<T>& rest) {
  rest = rest_of(exponent);
  whole = exponent - rest;
}

template <class T>
SVMCORE_INLINE Vec<T> times_power(Vec<T> x, Vec<T> whole) {
  return scaled(x, whole);
}
#else
template <class T>
SVMCORE_INLINE void split_exponent(Vec<T> exponent, Vec<T>& whole, Vec<T>& rest) {
  // Adding this rounds to an integer, which lands in the low bits.
  constexpr T kRounder = T{1.5} * static_cast<T>(1ULL << Traits<T>::kMantissa);
  whole = exponent + kRounder;
  rest = exponent - (whole - kRounder);
}

template <class T>
SVMCORE_INLINE Vec<T> times_power(Vec<T> x, Vec<T> whole) {
  using Bits = typename Traits<T>::Bits;
  return (Vec<T>)((Bits)x + ((Bits)whole << Traits<T>::kMantissa));
}
#endif

// x = 2^x for x up to kHighestExponent; below kLowestExponent it stays at that negligible value.
// N independent vectors go through each step together, to hide the latency of the polynomial.
template <class T, int N>
SVMCORE_INLINE void exp2_in_place(Vec<T> (&x)[N]) {
  constexpr auto& kPolynomial = Traits<T>::kExp2;
  Vec<T> whole[N];
  Vec<T> rest[N];
  SVMCORE_UNROLL
  for (int k = 0; k < N; ++k) {
    split_exponent<T>(max(splat(Traits<T>::kLowestExponent), x[k]), whole[k], rest[k]);
    x[k] = splat(kPolynomial[0]);
  }
  SVMCORE_UNROLL
  for (unsigned power = 1; power < sizeof(kPolynomial) / sizeof(T); ++power) {
    SVMCORE_UNROLL
    for (int k = 0; k < N; ++k) x[k] = x[k] * rest[k] + kPolynomial[power];
  }
  SVMCORE_UNROLL
  for (int k = 0; k < N; ++k) x[k] = times_power<T>(x[k], whole[k]);
}

template <int N>
struct Constant {
  static constexpr int value = N;
};

// Covers [0, count) with calls body(start, Constant<N>), N being Widest or a smaller power of two.
template <int Widest, class Body>
SVMCORE_INLINE void in_batches(Count count, Body body, Count start = 0) {
  for (; start + Widest <= count; start += Widest) body(start, Constant<Widest>{});
  if constexpr (Widest > 1) in_batches<Widest / 2>(count, body, start);
}

}  // namespace
}  // namespace svmcore::simd
