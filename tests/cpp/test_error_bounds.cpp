// The bounds on rounding errors must hold, and must not be so wide that they prove nothing.

#include "base/ball.hpp"
#include "check.hpp"
#include "product/kernel_store.hpp"
#include "reference.hpp"

namespace svmcore::tests {
namespace {

constexpr Index kRows = 60;

// Rows in two tight groups, `apart` from each other and from the origin.
std::vector<Row> far_apart(Index count, Index columns, double apart) {
  std::vector<Row> rows = random_rows(count, columns, columns, 1, true);
  for (Index r = 0; r < count; ++r) {
    for (Entry& entry : rows[r])
      entry.value = entry.value / 3 + apart * static_cast<double>(1 + r % 2);
  }
  return rows;
}

Bounded precise_value(const KernelPlan& plan, const Inputs& inputs, Index left, Index right) {
  Team team(1);
  const KernelTerm term{right, 1, 0};
  return precise_sums(plan, inputs, {&left, 1}, {&term, 1}, 0, {}, team)[0];
}

TEST(double_double_functions_meet_known_values) {
  const auto error = [](DoubleDouble found, DoubleDouble known) {
    return std::abs((found - known).high);
  };
  CHECK(error(exp(DoubleDouble{1.0}), {2.718281828459045, 1.4456468917292502e-16}) < 1e-30);
  CHECK(error(log(DoubleDouble{10.0}), {2.302585092994046, -2.1707562233822494e-16}) < 1e-30);
  CHECK(error(DoubleDouble{1.0} / 3.0 * 3.0, 1.0) < 1e-31);
  CompensatedSum sum;
  for (const double term : {1e30, 1.0, -1e30, 0.5}) sum.add(term);
  CHECK(sum.bounded().value == 1.5);
}

TEST(precise_values_match_the_formulas) {
  const Table table(random_rows(20, 12, 8, 1, true), 12, Form::csr64);
  const Inputs inputs = table.inputs();
  for (const KernelCase& kernel : all_kernels()) {
    describe_case(kernel.name);
    const KernelPlan plan(kernel.expression, inputs, index_range(0, 20));
    for (Index at = 0; at < 400; at += 7) {
      const Bounded value = precise_value(plan, inputs, at / 20, at % 20);
      CHECK_NEAR(value.value, kernel.formula(table[at / 20], table[at % 20]), 1e-13);
      CHECK(value.error <= 2e-16 * std::abs(value.value) + 1e-26);
    }
  }
}

// Returns the widest bound.
template <class T>
double check_value_bounds(const KernelCase& kernel, const Table& table) {
  const Inputs inputs = table.inputs();
  Team team(1);
  const KernelPlan plan(kernel.expression, inputs, index_range(0, kRows));
  const Gram<T> gram(plan);
  const Panels<T> panels = gram.panels(inputs, index_range(0, kRows), team);
  std::vector<T> values(kRows * kRows);
  gram.fill(panels.points, panels, values.data(), kRows, team);
  const auto extents = [&](Index row) {
    std::vector<Extent> found(plan.frames().size());
    include_point(plan, panels.points, row, found);
    return found;
  };
  const Precision precision = sizeof(T) == 4 ? Precision::float32 : Precision::float64;
  double widest = 0;
  for (Index at = 0; at < std::ssize(values); at += 7) {
    const ValueBound bound =
        bound_values(plan, extents(at / kRows), extents(at % kRows), precision);
    const Bounded truth = precise_value(plan, inputs, at / kRows, at % kRows);
    CHECK(std::isinf(bound.error) ||
          std::abs(values[at] - truth.value) <= bound.error + truth.error);
    CHECK(std::abs(truth.value) <= bound.size);
    widest = std::max(widest, bound.error);
  }
  return widest;
}

TEST(value_bounds_hold_and_are_narrow) {
  Index narrow_in_float32 = 0;
  Index narrow_in_float64 = 0;
  for (const KernelCase& kernel : all_kernels()) {
    describe_case(kernel.name);
    const Table plain(random_rows(kRows, 12, 12, 1, true), 12, Form::dense64);
    narrow_in_float32 += check_value_bounds<float>(kernel, plain) < 1e-4 ? 1 : 0;
    narrow_in_float64 += check_value_bounds<double>(kernel, plain) < 1e-10 ? 1 : 0;
    for (const double apart : {3.0, 300.0, 1e7}) {
      const Table table(far_apart(kRows, 5, apart), 5, Form::dense64);
      check_value_bounds<float>(kernel, table);
      check_value_bounds<double>(kernel, table);
    }
  }
  CHECK(narrow_in_float32 >= 7);
  CHECK(narrow_in_float64 >= std::ssize(all_kernels()) - 1);  // a negative power has no bound
}

// Equal terms round alike, so their errors add up instead of averaging out.
TEST(value_bounds_hold_on_wide_rows_of_equal_entries) {
  Random random(3);
  std::vector<Row> rows(kRows);
  for (Row& row : rows) {
    for (Index k = 0; k < 4000; ++k) {
      if (random.uniform() < 0.7) row.push_back({k, 0.1});
    }
  }
  CHECK(check_value_bounds<float>(polynomial(), Table(rows, 4000, Form::dense64)) < kInfinity);
}

// A ratio is as large for rows whose entries underflow as for any others.
TEST(tanimotos_bounds_hold_on_rows_of_any_length) {
  for (const Index columns : {12, 3000}) {
    std::vector<Row> rows = random_rows(kRows, columns, 9, 1, true);
    const std::array lengths{0.0, 1e-200, 1e-60, 1e-44, 1e-22, 1e-11, 1.0, 1e9};
    for (Index r = 0; r < kRows; ++r) {
      for (Entry& entry : rows[r]) entry.value *= lengths[r % lengths.size()];
    }
    const Table table(rows, columns, Form::dense64);
    for (const KernelCase& kernel : all_kernels()) {
      if (kernel.expression.nodes[0].op != Node::Op::tanimoto) continue;
      describe_case(kernel.name);
      CHECK(check_value_bounds<float>(kernel, table) < 1e-5);
      CHECK(check_value_bounds<double>(kernel, table) < 1e-13);
    }
  }
}

TEST(sum_bounds_hold_for_every_strategy) {
  constexpr Index kCount = 700;
  const std::vector<double> coefficients = Random(2).uniforms(kCount, -1000, 1000);
  using enum Strategy;
  for (const auto& [strategy, columns] :
       {std::pair{streamed, 3}, {nearby, 3}, {nearby, 5}, {cached, 3}}) {
    const Table table(far_apart(kCount, columns, 40), columns, Form::dense64);
    Team team(2);
    std::vector<Index> members = index_range(0, kCount);
    KernelStore store(table.inputs(), rbf(2).expression, members, {0, kCount}, 1 << 20, strategy,
                      team);
    store.arrange(members);
    const Terms terms{members, coefficients};
    std::vector<double> sums(kCount, 0.0);
    const std::vector<double> value_errors = store.add_once(
        members, terms, Precision::float64, KernelStore::Purpose::update, sums.data(), team);
    KernelScales::Load load;
    store.scales().add_terms(load, terms, 0);
    const std::vector<double> bounds =
        store.scales().errors(members, load, Precision::float64, 0, value_errors);
    const std::vector<Bounded> truth =
        store.scales().precise_sums(Indices(members).first(90), terms, 0, team);
    for (Index t = 0; t < std::ssize(truth); ++t) {
      CHECK_NEAR(sums[t], truth[t].value, bounds[t]);
      CHECK(bounds[t] < 1e-4);
    }
  }
}

}  // namespace
}  // namespace svmcore::tests
