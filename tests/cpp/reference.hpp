#pragma once

// Seeded data, and kernels as plain scalar formulas in float64.

#include <functional>

#include "base/scheme.hpp"
#include "kernel/expression.hpp"

namespace svmcore::tests {

class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(scramble(seed)) {}

  double uniform(double low = 0, double high = 1) {
    return low + (high - low) * static_cast<double>(scramble(++state_) >> 11U) * 0x1p-53;
  }
  Index below(Index limit) { return static_cast<Index>(uniform() * static_cast<double>(limit)); }
  std::vector<double> uniforms(Index count, double low, double high);

 private:
  std::uint64_t state_;
};

// A function for each pair of classes, positive for the first; with one class, one function.
Scheme one_vs_one(Index classes);

struct Entry {
  Index column;
  double value;
  bool operator==(const Entry&) const = default;
};
using Row = std::vector<Entry>;  // by rising column

// Rows of a length near 1, with about `nonzeros` entries each. float32 holds them exactly.
std::vector<Row> random_rows(Index count, Index columns, Index nonzeros, std::uint64_t seed,
                             bool positive = false);

enum class Form : std::uint8_t { dense64, dense32, csr64, csr32 };

// Rows in one of the forms that callers hold. The arrays have no spare room, so that the address
// sanitizer sees any read past them.
class Table {
 public:
  Table(std::vector<Row> rows, Index columns, Form form);

  Index size() const { return std::ssize(rows_); }
  const Row& operator[](Index row) const { return rows_[row]; }
  Matrix matrix() const;
  Inputs inputs() const { return {{.matrix = matrix()}}; }

 private:
  std::vector<Row> rows_;
  Index columns_;
  Form form_;
  std::vector<double> doubles_;
  std::vector<float> floats_;
  std::vector<Index> indices64_, starts64_;
  std::vector<std::int32_t> indices32_, starts32_;
};

struct KernelCase {
  std::string name;
  Expression expression;
  std::function<double(const Row&, const Row&)> formula;
  bool needs_positive = false;
};

KernelCase rbf(double gamma);
KernelCase polynomial();
// Between them, these use every operation and every measure that is computed from features.
std::vector<KernelCase> all_kernels();

}  // namespace svmcore::tests
