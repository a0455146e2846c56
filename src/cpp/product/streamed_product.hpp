#pragma once

#include "product/training_rows.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {

// Computes every value afresh and stores none, which is fastest when a value costs less than
// fetching it from memory. The targets are copied side by side and streamed past the sources.
template <class T>
class StreamedProduct final : public Product {
 public:
  explicit StreamedProduct(const TrainingRows& data) : data_(data) {}

  void set_targets(Indices members, Team& team) override {
    targets_ = {};
    targets_ = data_.points<T>(members, team);
  }

  void add(Indices sources, Doubles coefficients, double /*negligible*/, double* sums,
           Team& team) override {
    const Gram<T> gram(data_.plan);
    const auto project = simd::routines<T>().project;
    for_each_source_batch(sources, coefficients, [&](Indices batch, Doubles factors) {
      const Panels<T> panels = data_.panels<T>(batch, team);
      Buffer<T> weights(round_up(panels.size(), simd::kPadding), T{0});
      std::ranges::transform(factors, weights.data(), [](double x) { return static_cast<T>(x); });
      gram.split(targets_.size(), panels.size(), team, [&](Index begin, Index end) {
        gram.scan(targets_, begin, end, panels, team, [&](const Block<T>& block) {
          project(block.values, weights.data() + block.first_column, block.shape,
                  sums + block.first_row);
        });
      });
    });
    data_.counts.computed += targets_.size() * std::ssize(sources);
  }

  void fill_tile(Indices members, Tile& tile, Team& team) override {
    data_.compute_tile<T>(members, tile, team);
  }

 private:
  const TrainingRows& data_;
  Points<T> targets_;
};

}  // namespace svmcore
