// The factor of a matrix that gains variables and constraints.

#include "check.hpp"
#include "reference.hpp"
#include "smo/growing_factor.hpp"

namespace svmcore::tests {
namespace {

constexpr Index kSize = 300;
constexpr Range kConstraints{150, 170};

bool is_constraint(Index row) { return row >= kConstraints.begin && row < kConstraints.end; }

// A constraint holds one earlier variable still.
double entry(Index a, Index b) {
  if (is_constraint(a)) return b == 7 * (a - kConstraints.begin) ? 1 : 0;
  if (is_constraint(b)) return entry(b, a);
  return std::exp(-std::abs(static_cast<double>(a - b)) / 9);
}

template <class T>
void check_solution(double tolerance) {
  Team team(3);
  std::vector<T> matrix(kSize * kSize);
  for (Index k = 0; k < kSize * kSize; ++k) matrix[k] = static_cast<T>(entry(k / kSize, k % kSize));
  GrowingFactor<T> factor;
  for (const Index end : {Index{1}, kConstraints.begin, kConstraints.end, kSize}) {
    const Index first = factor.size();
    CHECK(factor.append(&matrix[first], kSize, end - first, is_constraint(first) ? -1 : 1, team));
    const std::vector<double> wanted = Random(end).uniforms(end, -1, 1);
    std::vector<double> x = wanted;
    factor.solve(x, team);
    for (Index row = 0; row < end; ++row) {
      double sum = 0;
      for (Index k = 0; k < end; ++k) sum += entry(row, k) * x[k];
      CHECK_NEAR(sum, wanted[row], tolerance);
    }
  }
}

TEST(a_growing_factor_solves_its_system_at_every_size) {
  check_solution<double>(1e-11);
  check_solution<float>(1e-3);
}

TEST(a_growing_factor_refuses_a_pivot_of_the_wrong_sign) {
  Team team(1);
  const std::vector<double> indefinite{1, 2, 2, 1};
  CHECK(!GrowingFactor<double>().append(indefinite.data(), 2, 2, 1, team));
}

}  // namespace
}  // namespace svmcore::tests
