#pragma once

#include <memory>

#include "product/product.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {

// Reads a whole kernel matrix in float64, whose rows are those of two ranges of members.
class MatrixProduct final : public Product {
 public:
  MatrixProduct(std::shared_ptr<Tile> matrix, Range first, Range second = {})
      : matrix_(std::move(matrix)), first_(first), second_(second) {}

  void set_targets(Indices members, Team& /*team*/) override { targets_ = places_of(members); }

  void add(const Terms& terms, double* sums, Team& /*team*/) override {
    const simd::Routines<double>& routines = simd::routines<double>();
    terms.for_each_batch([&](Indices batch, Doubles factors) {
      std::vector<const double*> rows;
      for (const Index place : places_of(batch)) rows.push_back(row(place));
      Buffer<double> totals(matrix_->stride, 0.0);
      routines.combine_rows(rows.data(), factors.data(), std::ssize(rows),
                            matrix_->stride / routines.lanes, totals.data());
      for (Index t = 0; t < std::ssize(targets_); ++t) sums[t] += totals[targets_[t]];
    });
  }

  void fill_tile(Indices members, Tile& tile, Team& /*team*/) override {
    const std::vector<Index> places = places_of(members);
    double* out = tile.reshape<double>(std::ssize(places));
    for (Index r = 0; r < tile.size; ++r, out += tile.stride) {
      const double* in = row(places[r]);
      for (Index c = 0; c < tile.size; ++c) out[c] = in[places[c]];
    }
  }

 private:
  const double* row(Index place) const {
    return matrix_->values<double>() + place * matrix_->stride;
  }
  std::vector<Index> places_of(Indices members) const {
    std::vector<Index> places(members.size());
    std::ranges::transform(members, places.begin(), [&](Index member) {
      return member < first_.end ? member - first_.begin : member - second_.begin + first_.size();
    });
    return places;
  }

  std::shared_ptr<Tile> matrix_;
  Range first_;
  Range second_;
  std::vector<Index> targets_;
};

}  // namespace svmcore
