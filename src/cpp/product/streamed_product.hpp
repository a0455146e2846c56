#pragma once

#include "product/targets.hpp"

namespace svmcore {

// Computes every value afresh and stores none, which is fastest when a value costs less than
// fetching it from memory.
template <class T>
class StreamedProduct final : public Product {
 public:
  explicit StreamedProduct(const TrainingRows& data) : data_(data) {}

  void set_targets(Indices members, Team& team) override {
    targets_.reset();
    targets_ = std::make_unique<Targets<T>>(data_, members, team);
  }

  void add(const Terms& terms, double* sums, Team& team) override {
    terms.for_each_batch([&](Indices batch, Doubles factors) {
      targets_->add(targets_->sources(batch, team), factors, sums, team);
    });
    data_.counts.computed += targets_->size() * std::ssize(terms.sources);
  }

  void fill_tile(Indices members, Tile& tile, Team& team) override {
    data_.compute_tile<T>(members, tile, team);
  }

 private:
  const TrainingRows& data_;
  std::unique_ptr<Targets<T>> targets_;
};

}  // namespace svmcore
