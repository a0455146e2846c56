#include "check.hpp"
#include "data/distinct_rows.hpp"
#include "reference.hpp"

namespace svmcore::tests {
namespace {

constexpr Index kKinds = 40;
constexpr Index kClasses = 3;

// Draws rows and labels from a few kinds, and returns the kind and label of each distinct row.
std::vector<Index> check_distinct(Form form, Index threads, std::uint64_t seed) {
  constexpr Index kRows = 3000;
  std::vector<Row> kinds = random_rows(kKinds, 30, 10, 1);
  kinds[0] = {};
  Random random(seed);
  std::vector<Row> rows(kRows);
  std::vector<Index> codes(kRows);
  std::vector<double> targets(kRows);
  std::vector<double> weights(kRows);
  for (Index r = 0; r < kRows; ++r) {
    codes[r] = random.below(kKinds * kClasses);
    rows[r] = kinds[codes[r] / kClasses];
    targets[r] = static_cast<double>(codes[r] % kClasses);
    weights[r] = codes[r] == 7 ? 0 : static_cast<double>(random.below(4));
  }
  const Table table(rows, 30, form);
  Team team(threads);
  const DistinctRows found = find_distinct_rows(table.matrix(), targets, weights, true, team);

  std::vector<Index> order = take(codes, found.rows);
  CHECK(std::ssize(order) == kKinds * kClasses - 1);
  CHECK(std::ranges::is_sorted(take(targets, found.rows)));
  for (Index r = 0; r < kRows; ++r) {
    CHECK(weights[r] > 0 ? order.at(found.position[r]) == codes[r] : found.position[r] == -1);
  }
  return order;
}

TEST(distinct_rows_depend_only_on_their_contents) {
  const std::vector<Index> order = check_distinct(Form::dense64, 1, 1);
  CHECK(check_distinct(Form::dense32, 3, 2) == order);
  CHECK(check_distinct(Form::csr64, 3, 3) == order);
  CHECK(check_distinct(Form::csr32, 1, 4) == order);
}

}  // namespace
}  // namespace svmcore::tests
