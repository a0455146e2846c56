#pragma once

#include "kernel/summands.hpp"
#include "product/training_rows.hpp"

namespace svmcore {

// The terms x . z and the constant of a kernel. The sources add up to one vector w, so the work is
// that of reading each row once. It is done in float64.
class AffineProduct final : public Product {
 public:
  AffineProduct(const TrainingRows& data, const Summands& summands)
      : data_(data), summands_(summands) {}

  void set_targets(Indices members, Team& /*team*/) override { rows_ = take(data_.rows, members); }

  void add(const Terms& terms, double* sums, Team& team) override {
    terms.for_each_batch([&](Indices batch, Doubles factors) {
      const double shift = summands_.constant * std::reduce(factors.begin(), factors.end());
      for (Index t = 0; t < std::ssize(rows_); ++t) sums[t] += shift;
      for (Index m = 0; m < std::ssize(summands_.linear); ++m) {
        if (summands_.linear[m] == 0) continue;
        const Matrix& matrix = data_.inputs[data_.plan.frames()[m].measure.input].matrix;
        add_linear(matrix, summands_.linear[m], take(data_.rows, batch), factors, sums, team);
      }
    });
  }

  void fill_tile(Indices members, Tile& tile, Team& team) override {
    data_.compute_tile<double>(members, tile, team);
  }
  double relative_cost() const override { return 0; }

 private:
  void add_linear(const Matrix& matrix, double weight, Indices sources, Doubles factors,
                  double* sums, Team& team) const {
    std::vector<double> w(matrix.columns, 0.0);
    for (Index s = 0; s < std::ssize(sources); ++s)
      matrix.for_each_nonzero(sources[s], [&](Index k, double x) { w[k] += factors[s] * x; });
    team.split(std::ssize(rows_), 30 + matrix.stored_per_row(), 1, [&](Index begin, Index end) {
      for (Index t = begin; t < end; ++t) {
        matrix.prefetch_ahead(rows_, t);
        double dot = 0;
        matrix.for_each_nonzero(rows_[t], [&](Index k, double x) { dot += w[k] * x; });
        sums[t] += weight * dot;
      }
    });
  }

  const TrainingRows& data_;
  const Summands& summands_;
  std::vector<Index> rows_;
};

}  // namespace svmcore
