#pragma once

#include "product/centred_clusters.hpp"

namespace svmcore {

// A Gaussian on rows with few features, where most pairs may be too far apart to matter.
//
// Targets are packed in clusters of neighbours, each inside a box. A source whose distance from
// the box makes its terms negligible is skipped.
template <class T>
class NearbyProduct final : public Product {
 public:
  NearbyProduct(const TrainingRows& data, const GaussianSpace& space, const LocalityTree& tree);

  void set_targets(Indices members, Team& team) override { targets_.set(members, team); }
  void add(const Terms& terms, double* sums, Team& team) override;
  void fill_tile(Indices members, Tile& tile, Team& team) override {
    data_.compute_tile<T>(members, tile, team);
  }
  std::vector<double> value_errors() const override { return targets_.value_errors(); }
  double relative_cost() const override { return computed_share_.value(); }
  bool has_neighbourhoods() const override { return true; }
  std::vector<Index> nearest(Index member, Index count) const override {
    return targets_.nearest(member, count);
  }

 private:
  using CentredBox = typename CentredClusters<T>::CentredBox;
  using Cluster = typename CentredClusters<T>::Cluster;
  using Stray = typename CentredClusters<T>::Stray;
  using Region = typename CentredClusters<T>::Region;
  struct Sources;
  struct Near;

  void enclose_group(Sources& sources, Index group) const;
  Sources prepare(Indices members, Doubles factors, double negligible_term, Team& team) const;
  Near groups_within_reach(const CentredBox& box, const Sources& sources) const;
  Index add_to_region(const Region& region, const Sources& sources, const Deadline& deadline,
                      double* sums, Team& team) const;
  void add_to_stray(const Stray& stray, const Sources& sources, const Near& near,
                    double* sums) const;
  void add_to_cluster(const Cluster& cluster, Range rows, const Sources& sources, const Near& near,
                      double* sums) const;

  const TrainingRows& data_;
  const GaussianSpace& space_;
  const Axes& axes_;
  CentredClusters<T> targets_;
  Index width_;
  Index padded_width_;
  ComputedShare computed_share_;
};

}  // namespace svmcore
