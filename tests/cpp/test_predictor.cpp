#include "check.hpp"
#include "predict/predictor.hpp"
#include "predict/vote.hpp"
#include "reference.hpp"

namespace svmcore::tests {
namespace {

constexpr Index kVectors = 83;
constexpr Index kQueries = 290;

void check_predictor(const KernelCase& kernel, Index columns, Index nonzeros, Form form,
                     const std::vector<Index>& class_starts) {
  describe_case(kernel.name + " on " + std::to_string(columns) + " columns");
  const Index classes = std::ssize(class_starts) - 1;
  const Index pairs = std::max<Index>(classes * (classes - 1) / 2, 1);
  const Table vectors(random_rows(kVectors, columns, nonzeros, 1), columns, form);
  const Table queries(random_rows(kQueries, columns, nonzeros, 2), columns, form);
  std::vector<double> coefficients =
      Random(3).uniforms(std::max<Index>(classes - 1, 1) * kVectors, -1, 1);
  for (double& coefficient : coefficients) coefficient *= std::abs(coefficient) < 0.3 ? 0 : 1;

  Team team(3);
  const Predictor predictor(vectors.inputs(), kernel.expression, index_range(0, kVectors),
                            one_vs_one(classes), class_starts, coefficients);
  std::vector<double> values(kQueries * pairs);
  predictor.decide(queries.inputs(), values.data(), team);

  const auto class_sum = [&](Index query, Index own, Index slot) {
    double sum = 0;
    for (Index s = class_starts[own]; s < class_starts[own + 1]; ++s) {
      sum += coefficients[slot * kVectors + s] * kernel.formula(queries[query], vectors[s]);
    }
    return sum;
  };
  const double* value = values.data();
  for (Index query = 0; query < kQueries; ++query) {
    if (classes == 1) CHECK_NEAR(*value++, class_sum(query, 0, 0), 1e-11);
    for (Index a = 0; a < classes; ++a) {
      for (Index b = a + 1; b < classes; ++b) {
        CHECK_NEAR(*value++, class_sum(query, a, b - 1) + class_sum(query, b, a), 1e-11);
      }
    }
  }

  // Labels stay exact for a query that lies far closer to the boundary than float32 can tell.
  std::vector<double> intercepts(pairs);
  for (Index pair = 0; pair < pairs; ++pair) intercepts[pair] = 1e-12 - values[pair];
  std::vector<double> rough(values.size());
  predictor.decide_labels(queries.inputs(), intercepts, rough.data(), team);
  const auto label = [&](std::vector<double> row) {
    for (Index pair = 0; pair < pairs; ++pair) row[pair] += intercepts[pair];
    std::vector<double> votes(std::max<Index>(classes, 2));
    std::vector<double> margins(votes.size());
    vote(row.data(), 1, std::ssize(votes), votes.data(), margins.data());
    return std::ranges::max_element(votes) - votes.begin();
  };
  for (Index at = 0; at < std::ssize(values); at += pairs) {
    CHECK(label({&rough[at], &rough[at] + pairs}) == label({&values[at], &values[at] + pairs}));
  }

  // A row scores the same alone as in a batch.
  Team alone(1);
  for (const Index query : {Index{0}, Index{100}, kQueries - 1}) {
    const Table single({queries[query]}, columns, form);
    std::vector<double> scores(pairs);
    predictor.decide(single.inputs(), scores.data(), alone);
    CHECK(std::equal(scores.begin(), scores.end(), values.begin() + query * pairs));
  }
}

TEST(predictor_of_one_function) {
  check_predictor(rbf(0.7), 5, 5, Form::dense64, {0, kVectors});
  check_predictor(polynomial(), 200, 6, Form::csr32, {0, 40, kVectors});
}

TEST(predictor_of_many_classes) {
  check_predictor(rbf(0.7), 5, 5, Form::dense32, {0, 30, 30, 31, kVectors});
  check_predictor(rbf(0.7), 50'000, 6, Form::csr64, {0, 24, 50, kVectors});
}

TEST(predictor_votes) {
  const std::vector<double> values{1, -2, 4};  // pairs (0, 1), (0, 2) and (1, 2)
  std::vector<double> votes(3);
  std::vector<double> margins(3);
  vote(values.data(), 1, 3, votes.data(), margins.data());
  CHECK(votes == std::vector<double>{1, 1, 1});
  CHECK(margins == std::vector<double>{-1, 3, -2});
}

}  // namespace
}  // namespace svmcore::tests
