// Every task, kernel and strategy on fewer rows than one vector holds, where most lanes are
// padding.

#include "check.hpp"
#include "predict/predictor.hpp"
#include "reference.hpp"
#include "training/local_backend.hpp"
#include "training/subproblems.hpp"

namespace svmcore::tests {
namespace {

struct Setting {
  Task task;
  Strategy strategy;
  PrecisionChoice precision;
  Index cache_bytes;
};

// The solver's sums and the predictor's must both be those of the kernel's formula.
void check_tiny_fit(const Table& table, const KernelCase& kernel, const Setting& setting) {
  const Index rows = table.size();
  const Formulation formulation{.task = setting.task, .cost = 3};
  if (formulation.classifies() && rows == 1) return;
  const auto starts = formulation.classifies() ? std::vector<Index>{0, rows / 2, rows}
                                               : std::vector<Index>{0, rows};
  const std::vector<double> targets = Random(1).uniforms(rows, -1, 1);
  const std::vector<double> weights(rows, 1.0);
  Team team(2);
  Monitor monitor;
  KernelStore store(table.inputs(), kernel.expression, index_range(0, rows), starts,
                    setting.cache_bytes, setting.strategy, team);
  LocalBackend backend(store);
  const Coefficients found = train(backend,
                                   {.formulation = formulation,
                                    .scheme = one_vs_one(std::ssize(starts) - 1),
                                    .targets = targets,
                                    .weights = weights,
                                    .precision = setting.precision,
                                    .keep_kernel_sums = true},
                                   monitor, team)
                                 .coefficients;
  const Index count = std::ssize(found.support);
  CHECK(count > 0 || rows == 1);
  const Predictor predictor(table.inputs(), kernel.expression, found.support, Scheme(),
                            std::vector<Index>{0, count}, found.values);
  std::vector<double> decided(rows);
  predictor.decide(table.inputs(), decided.data(), team);
  for (Index row = 0; row < rows; ++row) {
    double sum = 0;
    double size = 1;
    for (Index s = 0; s < count; ++s) {
      const double value = kernel.formula(table[row], table[found.support[s]]);
      sum += found.values[s] * value;
      size += std::abs(found.values[s]) * (1 + std::abs(value));
    }
    CHECK_NEAR(decided[row], sum, 1e-9 * size);
    CHECK_NEAR(found.kernel_sums[row], sum, 1e-3 * size);
  }
}

TEST(tiny_fits_stay_within_their_arrays) {
  Random random(2);
  for (const KernelCase& kernel : all_kernels()) {
    for (const Index rows : {1, 2, 3, 4, 5, 7, 9, 17}) {
      for (const Index columns : {1, 3, 200, 5000}) {
        const Table table(random_rows(rows, columns, std::min<Index>(columns, 6), rows, true),
                          columns, static_cast<Form>(random.below(4)));
        for (const Task task :
             {Task::c_svc, Task::nu_svc, Task::epsilon_svr, Task::nu_svr, Task::one_class}) {
          describe_case(kernel.name + ", " + std::to_string(rows) + " by " +
                        std::to_string(columns) + ", task " +
                        std::to_string(static_cast<int>(task)));
          auto strategy = static_cast<Strategy>(random.below(4));
          if (strategy == Strategy::nearby && (kernel.name != "rbf" || columns > 1024))
            strategy = Strategy::cached;
          const auto precision = static_cast<PrecisionChoice>(random.below(3));
          check_tiny_fit(table, kernel, {task, strategy, precision, random.below(2) << 20U});
        }
      }
    }
  }
}

}  // namespace
}  // namespace svmcore::tests
