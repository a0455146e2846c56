#include "reference.hpp"

#include <cmath>

namespace svmcore::tests {
namespace {

using RowRef = const Row&;
using Kind = Measure::Kind;
using enum Node::Op;

// The sum of term(x[k], z[k]) over the columns that either row has.
double sum_terms(RowRef x, RowRef z, double (*term)(double, double)) {
  double sum = 0;
  const Entry *a = x.data(), *a_end = a + x.size(), *b = z.data(), *b_end = b + z.size();
  while (a != a_end || b != b_end) {
    const bool in_x = b == b_end || (a != a_end && a->column <= b->column);
    const bool in_z = a == a_end || (b != b_end && b->column <= a->column);
    sum += term(in_x ? (a++)->value : 0, in_z ? (b++)->value : 0);
  }
  return sum;
}

double dot(RowRef x, RowRef z) {
  return sum_terms(x, z, [](double a, double b) { return a * b; });
}
double squared_distance(RowRef x, RowRef z) {
  return sum_terms(x, z, [](double a, double b) { return (a - b) * (a - b); });
}
double l1_distance(RowRef x, RowRef z) {
  return sum_terms(x, z, [](double a, double b) { return std::abs(a - b); });
}
double intersection(RowRef x, RowRef z) {
  return sum_terms(x, z, [](double a, double b) { return std::min(a, b); });
}
double chi_squared(RowRef x, RowRef z) {
  return sum_terms(x, z, [](double a, double b) { return (a - b) * (a - b) / (a + b); });
}
double min_over_max(RowRef x, RowRef z) {
  const double either = sum_terms(x, z, [](double a, double b) { return std::max(a, b); });
  return either == 0 ? 0 : intersection(x, z) / either;
}
double cosine(RowRef x, RowRef z) {
  return x.empty() || z.empty() ? 0 : dot(x, z) / std::sqrt(dot(x, x) * dot(z, z));
}

Expression over(Kind kind, std::vector<Node> nodes) { return {{{0, kind}}, std::move(nodes)}; }

}  // namespace

std::vector<double> Random::uniforms(Index count, double low, double high) {
  std::vector<double> values(count);
  for (double& value : values) value = uniform(low, high);
  return values;
}

std::vector<Row> random_rows(Index count, Index columns, Index nonzeros, std::uint64_t seed,
                             bool positive) {
  Random random(seed);
  const Index used = std::min(columns, 20 * nonzeros);  // so that wide rows share some columns
  const double share = static_cast<double>(nonzeros) / static_cast<double>(used);
  const double size = std::sqrt(3 / static_cast<double>(nonzeros));
  std::vector<Row> rows(count);
  for (Row& row : rows) {
    for (Index k = 1; k <= used; ++k) {
      const auto value = static_cast<float>(random.uniform(positive ? 0.01 : -size, size));
      if (random.uniform() < share) row.push_back({k * columns / used - 1, value});
    }
  }
  return rows;
}

Table::Table(std::vector<Row> rows, Index columns, Form form)
    : rows_(std::move(rows)), columns_(columns), form_(form) {
  const bool dense = form == Form::dense64 || form == Form::dense32;
  starts64_.assign(size() + 1, 0);
  for (Index r = 0; r < size(); ++r) starts64_[r + 1] = starts64_[r] + std::ssize(rows_[r]);
  indices64_.assign(starts64_.back(), 0);
  doubles_.assign(dense ? size() * columns : starts64_.back(), 0.0);
  Index at = 0;
  for (Index r = 0; r < size(); ++r) {
    for (const Entry& entry : rows_[r]) {
      doubles_[dense ? r * columns + entry.column : at] = entry.value;
      indices64_[at++] = entry.column;
    }
  }
  floats_.assign(doubles_.begin(), doubles_.end());
  indices32_.assign(indices64_.begin(), indices64_.end());
  starts32_.assign(starts64_.begin(), starts64_.end());
}

Matrix Table::matrix() const {
  Matrix matrix{size(), columns_, DenseView<double>{doubles_.data(), columns_, columns_}};
  if (form_ == Form::dense32) {
    matrix.view = DenseView<float>{floats_.data(), columns_, columns_};
  } else if (form_ == Form::csr64) {
    matrix.view = CsrView<double, Index>{doubles_.data(), indices64_.data(), starts64_.data()};
  } else if (form_ == Form::csr32) {
    matrix.view = CsrView<float, std::int32_t>{floats_.data(), indices32_.data(), starts32_.data()};
  }
  return matrix;
}

KernelCase rbf(double gamma) {
  return {"rbf", over(Kind::product, {{gaussian, 0, gamma}}),
          [=](RowRef x, RowRef z) { return std::exp(-gamma * squared_distance(x, z)); }};
}

KernelCase polynomial() {
  return {"polynomial", over(Kind::product, {{similarity}, {affine, 0, 0.5, 1}, {power, 0, 3}}),
          [](RowRef x, RowRef z) { return std::pow(0.5 * dot(x, z) + 1, 3); }};
}

std::vector<KernelCase> all_kernels() {
  std::vector<KernelCase> cases;
  const auto enrol = [&](const char* name, Expression expression, double (*formula)(RowRef, RowRef),
                         bool needs_positive = false) {
    cases.push_back({name, std::move(expression), formula, needs_positive});
  };
  cases.push_back(rbf(0.7));
  cases.push_back(rbf(500));  // steep enough for distances to be taken from differences
  cases.push_back(polynomial());
  enrol("linear", over(Kind::product, {{similarity}}), dot);
  enrol("cosine", over(Kind::product, {{similarity}, {normalize}}), cosine);
  enrol("sigmoid", over(Kind::product, {{similarity}, {affine, 0, 2, -0.5}, {tanh}}),
        [](RowRef x, RowRef z) { return std::tanh(2 * dot(x, z) - 0.5); });
  enrol("exponential", over(Kind::product, {{distance}, {power, 0, 0.5}, {exp, 0, -0.7}}),
        [](RowRef x, RowRef z) { return std::exp(-0.7 * std::sqrt(squared_distance(x, z))); });
  enrol("rational", over(Kind::product, {{distance}, {affine, 0, 1, 1}, {power, 0, -1.5}}),
        [](RowRef x, RowRef z) { return std::pow(squared_distance(x, z) + 1, -1.5); });
  enrol("laplacian", over(Kind::minimum, {{gaussian, 0, 0.3}}),
        [](RowRef x, RowRef z) { return std::exp(-0.3 * l1_distance(x, z)); });
  enrol("intersection", over(Kind::minimum, {{similarity}}), intersection, true);
  enrol("tanimoto of products", over(Kind::product, {{tanimoto}}), [](RowRef x, RowRef z) {
    return x.empty() ? 0 : dot(x, z) / (dot(x, x) + dot(z, z) - dot(x, z));
  });
  enrol("tanimoto of minima", over(Kind::minimum, {{tanimoto}}), min_over_max, true);
  enrol(
      "chi-squared", over(Kind::harmonic, {{gaussian, 0, 0.4}}),
      [](RowRef x, RowRef z) { return std::exp(-0.4 * chi_squared(x, z)); }, true);
  enrol("sum of a product",
        {{{0, Kind::product}, {0, Kind::minimum}},
         {{gaussian, 0, 0.7}, {similarity, 0}, {distance, 1}, {multiply}, {add}}},
        [](RowRef x, RowRef z) {
          return std::exp(-0.7 * squared_distance(x, z)) + dot(x, z) * l1_distance(x, z);
        });
  return cases;
}

Scheme one_vs_one(Index classes) {
  if (classes == 1) return Scheme();
  std::vector<Part> parts;
  for (Index first = 0, pair = 0; first < classes; ++first) {
    for (Index second = first + 1; second < classes; ++second, ++pair) {
      parts.push_back({pair, {first, first + 1}, second - 1, 1});
      parts.push_back({pair, {second, second + 1}, first, -1});
    }
  }
  return Scheme(std::move(parts), classes > 2);
}

}  // namespace svmcore::tests
