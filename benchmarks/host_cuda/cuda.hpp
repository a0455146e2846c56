// CUDA's built-in functions, on top of fibres.hpp or threads.hpp.

#include <string.h>

#define __CUDA_ARCH__ 900
#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __shared__ static
#define __launch_bounds__(...)

using host::blockIdx, host::gridDim, host::threadIdx;

// The standard library's headers would take longer to compile than the kernels do.
#define OF_ONE(name)                                            \
  static float name(float x) { return __builtin_##name##f(x); } \
  static double name(double x) { return __builtin_##name(x); }
#define OF_TWO(name)                                                        \
  static float name(float x, float y) { return __builtin_##name##f(x, y); } \
  static double name(double x, double y) { return __builtin_##name(x, y); }
OF_ONE(exp);
OF_ONE(fabs);
OF_ONE(log);
OF_ONE(sqrt);
OF_ONE(tanh);
OF_TWO(fmax);
OF_TWO(fmin);
OF_TWO(pow);

template <class To, class From>
static To same_bits(From from) {
  To to{};
  memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}
static unsigned __float_as_uint(float x) { return same_bits<unsigned>(x); }
static float __uint_as_float(unsigned x) { return same_bits<float>(x); }
static double __longlong_as_double(long long x) { return same_bits<double>(x); }

template <class V>
static V atomicAdd(V* address, V amount) {
  return __atomic_fetch_add(address, amount, __ATOMIC_RELAXED);
}

static unsigned block_turns[host::kThreads], warp_turns[host::kThreads];

static int __syncthreads_count(int holds) {
  static int counts[4];  // the next is cleared while the last may still be read
  const unsigned turn = block_turns[threadIdx.x]++;
  if (threadIdx.x == 0) counts[(turn + 1) % 4] = 0;
  if (holds != 0) atomicAdd(&counts[turn % 4], 1);
  host::wait_for(host::kBlock, turn);
  return counts[turn % 4];
}
static int __syncthreads_or(int holds) { return __syncthreads_count(holds) != 0; }
static void __syncthreads() { __syncthreads_count(0); }

// What each lane of this warp gave.
template <class V>
static const V* from_all_lanes(V value) {
  static V given[2][host::kThreads];
  const unsigned turn = warp_turns[threadIdx.x]++;
  const unsigned warp = threadIdx.x / host::kWarp;
  given[turn % 2][threadIdx.x] = value;
  host::wait_for(warp, turn);
  return given[turn % 2] + warp * host::kWarp;
}
template <class V>
static V __shfl_sync(unsigned, V value, int lane) {
  return from_all_lanes(value)[lane];
}
template <class V>
static V __shfl_xor_sync(unsigned mask, V value, int bits) {
  return __shfl_sync(mask, value, threadIdx.x % host::kWarp ^ bits);
}
template <class V>
static V __shfl_up_sync(unsigned mask, V value, int apart) {
  const int lane = threadIdx.x % host::kWarp;
  return __shfl_sync(mask, value, lane < apart ? lane : lane - apart);
}
static unsigned __reduce_max_sync(unsigned, unsigned value) {
  const unsigned* given = from_all_lanes(value);
  for (int lane = 0; lane < host::kWarp; ++lane) value = given[lane] > value ? given[lane] : value;
  return value;
}

// Each argument is a word of eight bytes, of kind f if it is a double and otherwise i.
static long long arguments[16];
template <class V>
constexpr char kKind = 'i';
template <>
constexpr char kKind<double> = 'f';

template <class... Parameters>
static bool take_arguments(void (*)(Parameters...), const long long* words, const char* kinds) {
  static_assert(((sizeof(Parameters) == 8) && ...) &&
                8 * sizeof...(Parameters) <= sizeof(arguments));
  const char wanted[] = {kKind<Parameters>..., 0};
  if (strcmp(wanted, kinds) != 0) return false;
  memcpy(arguments, words, 8 * sizeof...(Parameters));
  return true;
}

template <class... Parameters>
static void call(void (*kernel)(Parameters...)) {
  struct InOrder {  // only braces fix the order in which arguments are evaluated
    InOrder(void (*f)(Parameters...), Parameters... values) { f(values...); }
  };
  const long long* next = arguments;
  InOrder{kernel, same_bits<Parameters>(*next++)...};
}

#define EXPORT extern "C" __attribute__((visibility("default")))
#define ENTRY(name)                                                                      \
  EXPORT int start_##name(unsigned across, unsigned down, unsigned first, unsigned step, \
                          const long long* words, const char* kinds) {                   \
    if (!take_arguments(name, words, kinds)) return 1;                                   \
    host::start({across, down}, first, step, [] { call(name); });                        \
    return 0;                                                                            \
  }
EXPORT int finish() { return host::finish(); }
