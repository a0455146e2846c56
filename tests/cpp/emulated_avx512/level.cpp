// The AVX-512 branches of the vector routines, for processors that lack the instructions. The
// compiler splits the 64-byte vectors, and the few intrinsics are spelled out here. It shows that
// widths, strips and padding are right at 16 lanes, and nothing about the real instructions.

#include <immintrin.h>

namespace emulated {
namespace {

using Wides = double __attribute__((vector_size(64)));
using HalfFloats = float __attribute__((vector_size(32)));

template <class V>
V min(V a, V b) {
  return a < b ? a : b;
}

template <class V>
V max(V a, V b) {
  return a > b ? a : b;
}

template <class V>
V sqrt(V a) {
  for (unsigned lane = 0; lane < sizeof(V) / sizeof(a[0]); ++lane) {
    a[lane] = __builtin_sqrt(a[lane]);
  }
  return a;
}

template <class V>
V reduce(V a, int /*rounding*/) {
  for (unsigned lane = 0; lane < sizeof(V) / sizeof(a[0]); ++lane) {
    a[lane] -= __builtin_nearbyint(a[lane]);
  }
  return a;
}

template <class V>
V scalef(V a, V exponents) {
  for (unsigned lane = 0; lane < sizeof(V) / sizeof(a[0]); ++lane) {
    a[lane] *= __builtin_exp2(exponents[lane]);
  }
  return a;
}

HalfFloats load_half(const float* from) {
  HalfFloats half;
  __builtin_memcpy(&half, from, sizeof half);
  return half;
}

Wides widen(HalfFloats half) { return __builtin_convertvector(half, Wides); }

}  // namespace
}  // namespace emulated

#define __AVX512F__ 1
#define _mm512_min_ps emulated::min
#define _mm512_min_pd emulated::min
#define _mm512_max_ps emulated::max
#define _mm512_max_pd emulated::max
#define _mm512_sqrt_ps emulated::sqrt
#define _mm512_sqrt_pd emulated::sqrt
#undef _mm512_reduce_ps
#undef _mm512_reduce_pd
#define _mm512_reduce_ps emulated::reduce
#define _mm512_reduce_pd emulated::reduce
#define _mm512_scalef_ps emulated::scalef
#define _mm512_scalef_pd emulated::scalef
#define _mm512_cvtps_pd emulated::widen
#define _mm256_loadu_ps emulated::load_half
#define SVMCORE_LEVEL baseline

#include "simd/level.cpp"  // NOLINT(bugprone-suspicious-include)
