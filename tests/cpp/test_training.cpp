// Whole fits. Their optimality is recomputed by scalar code, from the textbook conditions.

#include "check.hpp"
#include "reference.hpp"
#include "training/local_backend.hpp"
#include "training/subproblems.hpp"

namespace svmcore::tests {
namespace {

constexpr double kTol = 1e-3;

// Noisy targets. For classification, the rows are sorted by target and cut into classes.
struct Sample {
  Sample(Index count, Index classes, Index columns) : table({}, columns, Form::dense64) {
    const std::vector<Row> rows = random_rows(count, columns, std::min<Index>(columns, 8), 1);
    Random random(2);
    for (const Row& x : rows) {
      const auto at = [&](Index k) { return k < std::ssize(x) ? x[k].value : 0; };
      targets.push_back(at(0) + 2 * at(1) * at(2) + random.uniform(-0.2, 0.2));
      weights.push_back(static_cast<double>(random.below(8)) / 4);
    }
    std::vector<Index> order = index_range(0, count);
    std::sort(order.begin(), order.end(),
              [&](Index a, Index b) { return targets[a] < targets[b]; });
    table = Table(take(rows, order), columns, columns > 8 ? Form::csr32 : Form::dense64);
    targets = take(targets, order);
    for (Index c = 0; c <= classes; ++c) class_starts.push_back(c * count / classes);
  }

  Solution fit(const Formulation& formulation, Strategy strategy, Index cache_bytes,
               Index threads) const {
    Team team(threads);
    Monitor monitor;
    KernelStore store(table.inputs(), kernel.expression, index_range(0, table.size()), class_starts,
                      cache_bytes, strategy, team);
    TrainingRequest request{.formulation = formulation,
                            .scheme = one_vs_one(std::ssize(class_starts) - 1),
                            .targets = targets,
                            .weights = weights};
    request.options.tol = kTol;
    LocalBackend backend(store);
    return train(backend, request, monitor, team);
  }

  KernelCase kernel = rbf(2);
  Table table;
  std::vector<double> targets;
  std::vector<double> weights;
  std::vector<Index> class_starts;
};

// One row of one problem.
struct Term {
  Index row;
  double y;
  double weight;
  double coefficient;
  double f = 0;  // without the intercept
};

// At an optimum, no variable that can fall has a greater gradient than one that can rise.
struct Conditions {
  double lowest = kInfinity;
  double highest = -kInfinity;

  void offer(double gradient, double value, double sign, double limit) {
    const double size = sign * value;
    CHECK(size >= 0 && size <= limit * (1 + 1e-9));
    const bool can_grow = size < limit * (1 - 1e-9);
    if (sign > 0 ? can_grow : size > 0) lowest = std::min(lowest, gradient);
    if (sign > 0 ? size > 0 : can_grow) highest = std::max(highest, gradient);
  }
  double level() const { return (lowest + highest) / 2; }
};

void check_optimal(const Formulation& formulation, const std::vector<Term>& terms,
                   double intercept) {
  double sum = 0;
  double size = 0;
  double weight = 0;
  for (const Term& term : terms) {
    sum += term.coefficient;
    size += std::abs(term.coefficient);
    weight += term.weight;
  }
  const Task task = formulation.task;
  CHECK(size > 0);
  CHECK_NEAR(sum, task == Task::one_class ? formulation.nu * weight : 0, 1e-9 * size);
  if (task == Task::nu_svr) {
    CHECK_NEAR(size, formulation.cost * formulation.nu * weight, 1e-9 * size);
  }
  // nu-SVC has the solution of the C-SVC with this C.
  const double cost = task == Task::nu_svc ? size / (formulation.nu * weight) : formulation.cost;
  const double epsilon = task == Task::epsilon_svr ? formulation.epsilon : 0;

  Conditions first;
  Conditions second;  // nu-SVR's variables below zero keep a sum of their own
  for (const auto& [row, y, w, coefficient, f] : terms) {
    if (formulation.classifies()) {
      first.offer(f - y, coefficient, y, cost * w);
    } else if (task == Task::one_class) {
      first.offer(f - y, coefficient, 1, w);
    } else {
      first.offer(f - y + epsilon, std::max(coefficient, 0.0), 1, cost * w);
      Conditions& below = task == Task::nu_svr ? second : first;
      below.offer(f - y - epsilon, std::min(coefficient, 0.0), -1, cost * w);
    }
  }
  if (task != Task::nu_svr) second = first;
  CHECK(first.highest - first.lowest <= kTol);
  CHECK(second.highest - second.lowest <= kTol);
  CHECK_NEAR(intercept, -(first.level() + second.level()) / 2, kTol);
}

// The rows of one pair of classes. A problem without classes has first == second.
std::vector<Term> terms_of(const Sample& sample, const Coefficients& found, Index first,
                           Index second) {
  std::vector<Term> terms;
  const auto add_class = [&](Index own, Index rival) {
    const double sign = own == first ? 1 : -1;
    const double* values = &found.values[(rival > own ? rival - 1 : rival) * found.support.size()];
    for (Index row = sample.class_starts[own]; row < sample.class_starts[own + 1]; ++row) {
      const auto place = std::ranges::lower_bound(found.support, row);
      const bool supports = place != found.support.end() && *place == row;
      terms.push_back({row, own == rival ? sample.targets[row] : sign, sample.weights[row],
                       supports ? values[place - found.support.begin()] : 0});
    }
  };
  add_class(first, second);
  if (second != first) add_class(second, first);
  for (const Term& source : terms) {
    if (source.coefficient == 0) continue;
    for (Term& term : terms) {
      term.f += source.coefficient *
                sample.kernel.formula(sample.table[term.row], sample.table[source.row]);
    }
  }
  return terms;
}

void check_fits(const Formulation& formulation, Index rows, Index classes, Index columns = 4,
                double gamma = 2) {
  Sample sample(rows, classes, columns);
  sample.kernel = rbf(gamma);
  std::vector strategies{Strategy::streamed, Strategy::nearby, Strategy::cached};
  if (columns > 8) strategies = {Strategy::automatic};
  for (const Strategy strategy : strategies) {
    describe_case("strategy " + std::to_string(static_cast<int>(strategy)));
    const Solution alone = sample.fit(formulation, strategy, Index{1} << 30U, 1);
    Index pair = 0;
    for (Index first = 0; first < classes; ++first) {
      for (Index second = first + (classes > 1 ? 1 : 0); second < classes; ++second, ++pair) {
        CHECK(alone.reports[pair].status == Status::optimal);
        check_optimal(formulation, terms_of(sample, alone.coefficients, first, second),
                      alone.intercepts[pair]);
      }
    }
    // Neither threads nor a small cache change a bit.
    const Solution shared = sample.fit(formulation, strategy, 200'000, 3);
    CHECK(shared.coefficients.support == alone.coefficients.support);
    CHECK(shared.coefficients.values == alone.coefficients.values);
    CHECK(shared.intercepts == alone.intercepts);
  }
}

TEST(training_c_svc) { check_fits({.task = Task::c_svc, .cost = 5}, 1300, 2); }
TEST(training_c_svc_on_few_rows) { check_fits({.task = Task::c_svc, .cost = 5}, 23, 2); }
TEST(training_many_classes) { check_fits({.task = Task::c_svc, .cost = 1}, 900, 4); }
TEST(training_on_wide_rows) { check_fits({.task = Task::c_svc, .cost = 5}, 600, 2, 50'000); }
TEST(training_very_many_classes) { check_fits({.task = Task::c_svc}, 300, 40, 50'000); }
// Most variables are free, so that rounds have several neighbourhoods.
TEST(training_with_a_narrow_kernel) {
  check_fits({.task = Task::c_svc, .cost = 5}, 1500, 2, 4, 40);
  check_fits({.task = Task::epsilon_svr, .cost = 5, .epsilon = 0.05}, 1200, 1, 4, 40);
}
TEST(training_nu_svc) { check_fits({.task = Task::nu_svc, .nu = 0.3}, 700, 2); }
TEST(training_epsilon_svr) { check_fits({.task = Task::epsilon_svr, .epsilon = 0.15}, 700, 1); }
TEST(training_nu_svr) { check_fits({.task = Task::nu_svr, .cost = 0.5, .nu = 0.2}, 700, 1); }
TEST(training_one_class) { check_fits({.task = Task::one_class, .nu = 0.15}, 700, 1); }

}  // namespace
}  // namespace svmcore::tests
