#include "check.hpp"
#include "kernel/gram.hpp"
#include "reference.hpp"

namespace svmcore::tests {
namespace {

constexpr Index kLeft = 29;  // neither is a multiple of any block
constexpr Index kRight = 141;

template <class T>
std::vector<T> gram_of(const KernelPlan& plan, const Inputs& left, const std::vector<Index>& rows,
                       const Inputs& right, const std::vector<Index>& columns) {
  Team team(2);
  const Gram<T> gram(plan);
  std::vector<T> values(rows.size() * columns.size());
  gram.fill(gram.points(left, rows, team), gram.panels(right, columns, team), values.data(),
            std::ssize(columns), team);
  return values;
}

template <class T>
void check_values(const KernelPlan& plan, const Inputs& left, const Inputs& right,
                  const std::vector<double>& expected, double tolerance) {
  const std::vector<T> values =
      gram_of<T>(plan, left, index_range(0, kLeft), right, index_range(0, kRight));
  for (Index at = 0; at < kLeft * kRight; ++at) {
    CHECK_NEAR(values[at], expected[at], tolerance * (1 + std::abs(expected[at])));
  }
  // A value does not depend on the block that it is part of.
  const std::vector<T> part = gram_of<T>(plan, left, {17}, right, {130, 3});
  CHECK(part[0] == values[17 * kRight + 130] && part[1] == values[17 * kRight + 3]);
}

// Checks every kernel on one kind of data, and returns how the RBF kernel encodes it.
Frame check_all_kernels(Index columns, Index nonzeros, Form left_form, Form right_form) {
  std::vector<Frame> frames;
  for (const KernelCase& kernel : all_kernels()) {
    describe_case(kernel.name + " on " + std::to_string(columns) + " columns");
    std::vector<Row> rows = random_rows(kLeft, columns, nonzeros, 1, kernel.needs_positive);
    const Table right(random_rows(kRight, columns, nonzeros, 2, kernel.needs_positive), columns,
                      right_form);
    rows[0] = {};
    rows[1] = right[5];
    rows[2] = {{0, 0.5}};  // a column that no row of a wide table has
    const Table left(rows, columns, left_form);
    std::vector<double> expected(kLeft * kRight);
    for (Index at = 0; at < kLeft * kRight; ++at) {
      expected[at] = kernel.formula(left[at / kRight], right[at % kRight]);
    }
    const KernelPlan plan(kernel.expression, right.inputs(), index_range(0, kRight));
    const double steepness = 1 + std::min(kernel.expression.nodes[0].a, 500.0);
    check_values<double>(plan, left.inputs(), right.inputs(), expected, 1e-12);
    check_values<float>(plan, left.inputs(), right.inputs(), expected, 1e-5 * steepness);
    frames.push_back(plan.frames()[0]);
  }
  return frames[0];
}

TEST(gram_of_dense_rows) {
  CHECK(check_all_kernels(1, 1, Form::dense64, Form::dense64).dense);
  CHECK(check_all_kernels(7, 7, Form::csr32, Form::dense32).dense);
  CHECK(check_all_kernels(37, 30, Form::dense32, Form::csr64).dense);
}

TEST(gram_of_sparse_rows) {
  const Frame frame = check_all_kernels(200, 6, Form::dense64, Form::csr32);
  CHECK(!frame.dense && !frame.wide_sparse());
}

TEST(gram_of_wide_sparse_rows) {
  CHECK(check_all_kernels(50'000, 9, Form::csr64, Form::csr32).wide_sparse());
  CHECK(check_all_kernels(Index{1} << 40U, 9, Form::csr64, Form::csr64).renumbered);
}

TEST(gram_of_a_precomputed_kernel) {
  const Table left(random_rows(kLeft, kRight, kRight, 1), kRight, Form::dense64);
  const Table right(random_rows(kRight, kRight, kRight, 2), kRight, Form::dense64);
  const KernelPlan plan({{{0, Measure::Kind::lookup}}, {{Node::Op::similarity}}}, right.inputs(),
                        index_range(0, kRight));
  // The panels' table holds the values, with one column for each streamed row.
  std::vector<double> expected(kLeft * kRight);
  for (Index at = 0; at < kLeft * kRight; ++at) {
    expected[at] = right[at % kRight][at / kRight].value;
  }
  check_values<double>(plan, left.inputs(), right.inputs(), expected, 0);
}

TEST(gram_refuses_a_malformed_expression) {
  using enum Node::Op;
  const Table table(random_rows(3, 2, 2, 1), 2, Form::dense64);
  const auto refused = [&](Index input, const std::vector<Node>& nodes) {
    return throws<std::invalid_argument>([&] {
      return KernelPlan({{{input, Measure::Kind::product}}, nodes}, table.inputs(),
                        index_range(0, 3));
    });
  };
  CHECK(!refused(0, {{similarity}}));
  CHECK(refused(1, {{similarity}}));
  CHECK(refused(0, {}));
  CHECK(refused(0, {{similarity, 1}}));
  CHECK(refused(0, {{similarity}, {add}}));
  CHECK(refused(0, {{similarity}, {similarity}}));
}

}  // namespace
}  // namespace svmcore::tests
