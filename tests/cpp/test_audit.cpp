// The audit, on sums into which errors have been injected.

#include "check.hpp"
#include "reference.hpp"
#include "smo/audit.hpp"

namespace svmcore::tests {
namespace {

constexpr Index kRows = 1000;
constexpr Index kFree = 50;
constexpr double kTol = 1e-3;

// The first rows are free, with true sums of zero. The others can only rise, and are safe.
struct Scene final : AuditedSums {
  explicit Scene(Precision kept_in) : kept(kept_in) {
    std::fill_n(values.begin(), kFree, 0.5);
    std::fill_n(truth.begin(), kFree, 0.0);
    for (const double sum : truth) stored.push_back({sum, kInfinity});
  }

  Precision precision() const override { return kept; }
  double error_scale(Index /*row*/) const override { return 1; }
  std::vector<Bounded> current_sums() override { return stored; }
  std::vector<Bounded> float64_sums(Indices rows, double /*negligible*/) override {
    in_float64 += std::ssize(rows);
    return true_sums(rows, float64_error);
  }
  std::vector<Bounded> precise_sums(Indices rows, double /*accuracy*/) override {
    precisely += std::ssize(rows);
    return true_sums(rows, 0);
  }
  void replace_sums(Indices rows, std::span<const Bounded> sums) override {
    for (Index k = 0; k < std::ssize(rows); ++k) stored[rows[k]] = sums[k];
  }
  std::vector<Bounded> true_sums(Indices rows, double error) const {
    std::vector<Bounded> sums;
    for (const Index row : rows) sums.push_back({truth[row], error});
    return sums;
  }
  double proved_gap() {
    Team team(1);
    return Audit().run(problem, values, {{0, 0}, {0, 0}}, kTol, *this, team).gap();
  }

  Precision kept;
  Problem problem{.rows = kRows,
                  .linear = std::vector(kRows, 0.0),
                  .lower = std::vector(kRows, 0.0),
                  .upper = std::vector(kRows, 1.0)};
  std::vector<double> values = std::vector(kRows, 0.0);
  std::vector<double> truth = Random(1).uniforms(kRows, 0.1, 2);
  std::vector<Bounded> stored;
  double float64_error = 1e-12;
  Index in_float64 = 0;
  Index precisely = 0;
};

TEST(audit_finds_a_hidden_violator_near_the_level) {
  Scene scene(Precision::float32);
  scene.truth[777] = -2 * kTol;
  scene.stored[777].value = 3 * kTol;
  CHECK_NEAR(scene.proved_gap(), 2 * kTol, 1e-9);
  CHECK(scene.stored[777].value == scene.truth[777]);
  CHECK(scene.in_float64 < kRows / 4);
}

TEST(audit_looks_further_when_it_finds_large_errors) {
  Scene scene(Precision::float32);
  scene.stored[3].value = 0.02;
  scene.truth[777] = -0.01;
  scene.stored[777].value = 0.2;
  CHECK_NEAR(scene.proved_gap(), 0.01, 1e-9);
}

TEST(audit_of_float64_sums_leaves_no_row_to_chance) {
  Scene scene(Precision::float64);
  for (Bounded& sum : scene.stored) sum.error = 1e-9;
  CHECK_NEAR(scene.proved_gap(), 2e-9, 1e-12);
  CHECK(scene.in_float64 == 0);

  scene.truth[777] = -1;
  scene.stored[777] = {5, 10};
  CHECK_NEAR(scene.proved_gap(), 1, 1e-8);
  CHECK(scene.in_float64 == 1);
}

TEST(audit_sums_precisely_only_the_rows_that_float64_leaves_in_doubt) {
  Scene scene(Precision::float64);
  scene.float64_error = 0.01;
  CHECK(scene.proved_gap() < 1e-12);
  CHECK(scene.precisely == kFree);
}

}  // namespace
}  // namespace svmcore::tests
