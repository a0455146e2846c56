#include "check.hpp"
#include "product/kernel_store.hpp"
#include "reference.hpp"

namespace svmcore::tests {
namespace {

constexpr Index kRows = 700;
constexpr Index kAmpleCache = Index{1} << 30U;
constexpr Index kTinyCache = 40'000;

struct Trial {
  KernelCase kernel;
  Index columns;
  Index nonzeros;
  Strategy strategy;
  Index cache_bytes = 0;
  double negligible = 0;
};

struct Outcome {
  std::vector<double> sums;  // of all steps, one after another
  Index computed = 0;
  Index reused = 0;
  Index cache_bytes = 0;
};

std::vector<Index> every(Index step, const KernelStore& store) {
  std::vector<Index> members;
  for (Index member = 0; member < kRows; member += step) members.push_back(member);
  store.arrange(members);
  return members;
}

void check_tile(Tile& tile, Indices members, const Table& table, const KernelCase& kernel,
                double rounding) {
  for (Index r = 0; r < tile.size; ++r) {
    for (Index c = 0; c < tile.stride; ++c) {
      const Index at = r * tile.stride + c;
      const bool narrow = tile.precision == Precision::float32;
      const double value = narrow ? tile.values<float>()[at] : tile.values<double>()[at];
      const bool inside = c < tile.size;
      const double expected = inside ? kernel.formula(table[members[r]], table[members[c]]) : 0;
      CHECK_NEAR(value, expected, inside ? rounding * (1 + std::abs(expected)) : 0);
    }
  }
}

// Uses a product as a fit does: sources that recur, and targets that shrink and come back.
Outcome exercise(const Trial& trial, Precision precision, Index threads) {
  const Table table(random_rows(kRows, trial.columns, trial.nonzeros, 1), trial.columns,
                    trial.nonzeros < trial.columns ? Form::csr32 : Form::dense64);
  const double rounding = precision == Precision::float32 ? 5e-5 : 1e-12;
  Team team(threads);
  KernelStore store(table.inputs(), trial.kernel.expression, index_range(0, kRows),
                    {0, 333, 340, kRows}, trial.cache_bytes, trial.strategy, team);
  CHECK(store.strategy() == trial.strategy);
  const auto product = store.product(precision);
  Outcome outcome;
  Random random(2);
  for (const auto& [target_step, source_step] : {std::pair{1, 12}, {3, 6}, {25, 1}, {1, 300}}) {
    const std::vector<Index> targets = every(target_step, store);
    const std::vector<Index> sources = every(source_step, store);
    const std::vector<double> coefficients = random.uniforms(std::ssize(sources), -1, 1);
    std::vector<double> sums(round_up(std::ssize(targets), simd::kPadding), 1.0);
    product->set_targets(targets, team);
    product->add({sources, coefficients, trial.negligible}, sums.data(), team);
    for (Index t = 0; t < std::ssize(targets); ++t) {
      double expected = 1;
      double size = 1;
      for (Index s = 0; s < std::ssize(sources); ++s) {
        const double value = trial.kernel.formula(table[targets[t]], table[sources[s]]);
        expected += coefficients[s] * value;
        size += std::abs(coefficients[s] * value);
      }
      CHECK_NEAR(sums[t], expected, trial.negligible + rounding * size);
      outcome.sums.push_back(sums[t]);
    }
    Tile tile;
    product->fill_tile(Indices(targets).first(19), tile, team);
    CHECK(tile.size == 19);
    check_tile(tile, targets, table, trial.kernel, rounding);
  }
  outcome.computed = store.data().counts.computed;
  outcome.reused = store.data().counts.reused;
  outcome.cache_bytes = store.cache_bytes_held();
  return outcome;
}

// Both precisions meet the plain sum, and the number of threads changes no bit.
Outcome check_trial(const Trial& trial) {
  describe_case(trial.kernel.name + " on " + std::to_string(trial.columns) + " columns");
  exercise(trial, Precision::float64, 3);
  Outcome outcome = exercise(trial, Precision::float32, 1);
  CHECK(exercise(trial, Precision::float32, 3).sums == outcome.sums);
  return outcome;
}

TEST(product_streamed) {
  CHECK(check_trial({polynomial(), 5, 5, Strategy::streamed}).reused == 0);
  CHECK(check_trial({rbf(0.7), 50'000, 6, Strategy::streamed}).reused == 0);
}

TEST(product_nearby_skips_only_what_is_negligible) {
  for (const Index columns : {3, 5}) {  // few features have a product of their own
    const Outcome exact = check_trial({rbf(60), columns, columns, Strategy::nearby});
    const Outcome loose = check_trial({rbf(60), columns, columns, Strategy::nearby, 0, 1e-2});
    CHECK(loose.computed < exact.computed);
  }
  // Features that are constant within clusters, and that are zero in most rows.
  check_trial({rbf(2), 40, 3, Strategy::nearby, 0, 1e-6});
  check_trial({rbf(2), 12, 2, Strategy::nearby, 0, 1e-6});
}

constexpr double kSkipped = 1e-13;

// The sums of all rows on all rows, with the bounds on their errors.
struct WholeSums {
  WholeSums(const Table& table, const KernelCase& kernel, Doubles coefficients, Precision precision,
            Index threads)
      : members(index_range(0, table.size())), sums(round_up(table.size(), simd::kPadding), 0.0) {
    Team team(threads);
    KernelStore store(table.inputs(), kernel.expression, members, {0, table.size()}, 0,
                      Strategy::nearby, team);
    store.arrange(members);
    value_errors = store.add_once(members, {members, coefficients, kSkipped}, precision,
                                  KernelStore::Purpose::update, sums.data(), team);
    computed = store.data().counts.computed;
  }

  std::vector<Index> members;
  std::vector<double> sums;
  std::vector<double> value_errors;
  Index computed = 0;
};

TEST(product_interpolates_dense_rows_within_its_bound) {
  constexpr Index kCount = 4000;
  for (const auto& [columns, gamma] : {std::pair{1, 300.0}, {2, 1.0}, {3, 0.02}, {4, 1e-4}}) {
    describe_case(std::to_string(columns) + " columns");
    const KernelCase kernel = rbf(gamma);
    const Table table(random_rows(kCount, columns, columns, 1), columns, Form::dense64);
    // One heavy term, so that errors of opposite signs cannot hide in the sum.
    std::vector<double> coefficients = Random(2).uniforms(kCount, -1e-4, 1e-4);
    coefficients[kCount / 3] = 1;
    for (const Precision precision : {Precision::float32, Precision::float64}) {
      const WholeSums found(table, kernel, coefficients, precision, 1);
      CHECK(found.sums == WholeSums(table, kernel, coefficients, precision, 3).sums);
      CHECK(found.computed < kCount * kCount / 3);
      for (Index t = 0; t < kCount; t += 97) {
        long double expected = 0;
        double mass = 0;
        for (Index s = 0; s < kCount; ++s) {
          expected +=
              coefficients[s] * kernel.formula(table[found.members[t]], table[found.members[s]]);
          mass += std::abs(coefficients[s]);
        }
        CHECK_NEAR(found.sums[t], static_cast<double>(expected),
                   found.value_errors[t] * mass + kSkipped);
        CHECK(found.value_errors[t] < (precision == Precision::float32 ? 3e-3 : 1e-11));
      }
    }
  }
}

TEST(product_cached_does_not_depend_on_the_size_of_the_cache) {
  for (Trial trial : {Trial{polynomial(), 9, 9, Strategy::cached, kAmpleCache},
                      Trial{rbf(0.7), 50'000, 6, Strategy::cached, kAmpleCache}}) {
    const Outcome ample = check_trial(trial);
    CHECK(ample.reused > 0);
    for (const Index bytes : {kTinyCache, Index{0}}) {
      trial.cache_bytes = bytes;
      const Outcome tiny = exercise(trial, Precision::float32, 3);
      CHECK(tiny.sums == ample.sums);
      CHECK(tiny.cache_bytes <= bytes);
    }
  }
}

}  // namespace
}  // namespace svmcore::tests
