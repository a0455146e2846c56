#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace svmcore {

using Index = std::ptrdiff_t;
static_assert(sizeof(Index) == 8);
using Indices = std::span<const Index>;
using Doubles = std::span<const double>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Range {
  Index begin;
  Index end;

  Index size() const { return end - begin; }
};

enum class Precision : std::uint8_t { float32, float64 };

// Bad input. Python sees a ValueError.
inline void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index multiple) {
  return ceil_div(value, multiple) * multiple;
}

inline std::vector<Index> index_range(Index begin, Index end) {
  std::vector<Index> range(end - begin);
  std::iota(range.begin(), range.end(), begin);
  return range;
}

// values[picks], as NumPy writes it.
template <class Values>
auto take(const Values& values, Indices picks) {
  std::vector<typename Values::value_type> taken(picks.size());
  for (Index k = 0; k < std::ssize(picks); ++k) taken[k] = values[picks[k]];
  return taken;
}

// A bijection that spreads neighbouring integers over the whole range.
constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 32U)) * 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ (bits >> 29U)) * 0xD6E8FEB86659FD93ULL;
  return bits ^ (bits >> 32U);
}

}  // namespace svmcore
