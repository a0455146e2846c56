// Single routines, at the edges of their ranges. The other tests meet them through their callers.

#include "check.hpp"
#include "reference.hpp"
#include "simd/dispatch.hpp"

namespace svmcore::tests {
namespace {

template <class T>
constexpr double kEpsilon = std::numeric_limits<T>::epsilon();

template <class T>
std::vector<T> random_values(Index count, double size, std::uint64_t seed) {
  const std::vector<double> values = Random(seed).uniforms(count, -size, size);
  return {values.begin(), values.end()};
}

template <class T>
void check_functions() {
  const simd::Routines<T>& simd = simd::routines<T>();
  for (const double size : {1e-6, 1.0, 40.0}) {
    const simd::Shape shape{7, 11, 11 * simd.lanes};
    const std::vector<T> in = random_values<T>(shape.rows * shape.stride, size, 1);
    std::vector<T> exps(in.size());
    std::vector<T> tanhs(in.size());
    simd.exp(in.data(), 1, shape, exps.data());
    simd.tanh(in.data(), shape, tanhs.data());
    for (Index at = 0; at < std::ssize(in); ++at) {
      const double x = in[at];
      CHECK_NEAR(exps[at] / std::exp(x), 1, (6 + 2 * std::abs(x)) * kEpsilon<T>);
      CHECK_NEAR(tanhs[at], std::tanh(x), 8 * kEpsilon<T>);
    }
  }
}

TEST(simd_exp_and_tanh_are_accurate) {
  check_functions<float>();
  check_functions<double>();
}

template <class T>
void check_extremes() {
  const simd::Routines<T>& simd = simd::routines<T>();
  const simd::Shape shape{1, 1, simd.lanes};
  for (const T far : {T{1e4}, T{1e30}}) {
    std::vector<T> values(simd.lanes, -far);
    simd.exp(values.data(), 1, shape, values.data());
    CHECK(values.back() >= 0 && values.back() < 1e-17);
    values.assign(simd.lanes, far);
    values[0] = -far;
    simd.tanh(values.data(), shape, values.data());
    CHECK(values[0] == -1 && values.back() == 1);
  }
}

TEST(simd_exp_and_tanh_saturate) {
  check_extremes<float>();
  check_extremes<double>();
}

template <class T>
void check_sums(Index rows, Index vectors) {
  const simd::Routines<T>& simd = simd::routines<T>();
  const Index width = vectors * simd.lanes;
  const std::vector<T> block = random_values<T>(rows * width, 1, 2);
  const std::vector<T> by_column = random_values<T>(width, 1, 3);
  std::vector<double> row_sums(rows, 1.0);
  simd.project(block.data(), by_column.data(), {rows, vectors, width}, row_sums.data());
  for (Index r = 0; r < rows; ++r) {
    double expected = 1;
    for (Index c = 0; c < width; ++c) expected += double{block[r * width + c]} * by_column[c];
    CHECK_NEAR(row_sums[r], expected, static_cast<double>(width) * 4 * kEpsilon<T>);
  }
}

TEST(simd_sums_rows_of_every_width) {
  for (Index rows = 1; rows <= 9; ++rows) {
    for (Index vectors = 1; vectors <= 9; ++vectors) {
      check_sums<float>(rows, vectors);
      check_sums<double>(rows, vectors);
    }
  }
}

}  // namespace
}  // namespace svmcore::tests
