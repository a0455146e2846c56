// What the threads of a warp or a block work out together. All of them must make each call. The
// order of every sum is fixed, so results do not depend on the schedule.

#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)
#define DEVICE __device__ __forceinline__

constexpr int WARP = 32;
constexpr int WARPS = THREADS / WARP;
constexpr unsigned ALL_LANES = 0xffffffffU;
constexpr int NONE = 0x7fffffff;  // in place of an index

template <class V>
struct alignas(16) Four {
  V at[4];
};

DEVICE int thread() { return static_cast<int>(threadIdx.x); }
DEVICE int lane() { return thread() % WARP; }
DEVICE int warp() { return thread() / WARP; }
DEVICE double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }
DEVICE int parts_of(int count, int size) { return (count + size - 1) / size; }

template <class V>
DEVICE V least(V a, V b) {
  return b < a ? b : a;
}
template <class V>
DEVICE V greatest(V a, V b) {
  return b > a ? b : a;
}

template <class V, class Join>
DEVICE V warp_join(V value, Join join) {
#pragma unroll
  for (int apart = WARP / 2; apart > 0; apart /= 2) {
    value = join(value, __shfl_xor_sync(ALL_LANES, value, apart));
  }
  return value;
}
DEVICE double warp_sum(double value) {
  return warp_join(value, [](double a, double b) { return a + b; });
}
DEVICE double warp_min(double value) {
  return warp_join(value, [](double a, double b) { return fmin(a, b); });
}
DEVICE unsigned warp_max(unsigned value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(ALL_LANES, value);
#else
  return warp_join(value, [](unsigned a, unsigned b) { return greatest(a, b); });
#endif
}
DEVICE int warp_first(int index) {
  return static_cast<int>(~warp_max(~static_cast<unsigned>(index)));
}

// One number from each warp, for every thread to read until the next call.
DEVICE const double* from_each_warp(double value) {
  __shared__ double values[WARPS];
  __syncthreads();
  if (lane() == 0) values[warp()] = value;
  __syncthreads();
  return values;
}

DEVICE double block_sum(double value) {
  const double* parts = from_each_warp(warp_sum(value));
  double sum = 0;
  for (int k = 0; k < WARPS; ++k) sum += parts[k];
  return sum;
}

DEVICE double block_min(double value) {
  const double* parts = from_each_warp(warp_min(value));
  double lowest = parts[0];
  for (int k = 1; k < WARPS; ++k) lowest = fmin(lowest, parts[k]);
  return lowest;
}
DEVICE double block_max(double value) { return -block_min(-value); }

// The least score and the first index that has it.
struct Least {
  double score;
  int index;

  DEVICE void offer(double other, int at) {
    if (other < score) *this = {other, at};
  }
};
DEVICE Least no_least() { return {infinity(), NONE}; }

DEVICE Least warp_least(Least own) {
  const double score = warp_min(own.score);
  return {score, warp_first(own.score == score ? own.index : NONE)};
}
DEVICE Least block_least(Least own) {
  const double score = block_min(own.score);
  return {score, static_cast<int>(block_min(own.score == score ? own.index : NONE))};
}

struct Prefix {
  int before;  // the sum over the threads before this one
  int total;
};

DEVICE Prefix block_prefix(int value) {
  __shared__ int totals[WARPS];
  int through = value;
#pragma unroll
  for (int apart = 1; apart < WARP; apart *= 2) {
    const int earlier = __shfl_up_sync(ALL_LANES, through, apart);
    if (lane() >= apart) through += earlier;
  }
  __syncthreads();
  if (lane() == WARP - 1) totals[warp()] = through;
  __syncthreads();
  Prefix prefix{through - value, 0};
  for (int k = 0; k < WARPS; ++k) {
    if (k < warp()) prefix.before += totals[k];
    prefix.total += totals[k];
  }
  return prefix;
}

DEVICE void tally(Count* counter, Count amount) {
  if (thread() == 0) {
    atomicAdd(reinterpret_cast<unsigned long long*>(counter),
              static_cast<unsigned long long>(amount));
  }
}
