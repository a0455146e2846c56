#pragma once

#include "kernel/decay.hpp"
#include "product/regions.hpp"

namespace svmcore {

// Some terms of a kernel, which vanish with a distance unless `decay` is empty.
struct BoxedTerms {
  KernelPlan plan;
  std::optional<Decay> decay;
};

// Any kernel that vanishes with a distance. Targets are packed in clusters of neighbours, each
// inside a box, and a cluster meets only the sources that are close enough to its box to matter.
// Its values are Gram's.
template <class T>
class BoxedProduct final : public Product {
 public:
  BoxedProduct(const TrainingRows& data, const BoxedTerms& terms, const LocalityTree& tree);

  void set_targets(Indices members, Team& team) override;
  void add(const Terms& terms, double* sums, Team& team) override;
  void fill_tile(Indices members, Tile& tile, Team& team) override {
    data_.compute_tile<T>(members, tile, team);
  }
  double relative_cost() const override { return computed_share_.value(); }
  bool has_neighbourhoods() const override { return decay_.has_value(); }
  std::vector<Index> nearest(Index member, Index count) const override;

 private:
  struct Cluster {
    Index first;
    Box box;
    Panels<T> panels;
  };
  struct Region {
    Box box;
    std::vector<Cluster> clusters;
  };
  struct Sources;

  Region make_region(std::span<const ClusterRows> clusters) const;
  std::vector<Index> within_reach(const Sources& sources, Indices candidates, const Box& box) const;
  Index add_to_region(const Region& region, const Sources& sources, double* sums, Team& team) const;

  const TrainingRows& data_;
  const KernelPlan& plan_;
  const std::optional<Decay>& decay_;
  const LocalityTree& tree_;
  Axes axes_;
  Index targets_ = 0;
  ComputedShare computed_share_;
  std::vector<Region> regions_;
};

}  // namespace svmcore
