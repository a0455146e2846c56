#pragma once

#include "data/locality_tree.hpp"
#include "product/gaussian_space.hpp"

namespace svmcore {

// A Gaussian on rows with few features, where most pairs may be too far apart to matter.
//
// Targets are packed in clusters of neighbours, each inside a box. A source whose distance from
// the box makes its terms negligible is skipped. Each cluster works relative to its own centre,
// which removes cancellation, and leaves out the features that are constant within it. Where
// most rows share one value of a feature, as in a one-hot column, the centre takes that value, and
// the feature costs nothing for the sources that have it too.
//
// A *stray* lies so far from the rest of its cluster that it is left out, and summed on its own.
template <class T>
class NearbyProduct final : public Product {
 public:
  NearbyProduct(const TrainingRows& data, const GaussianSpace& space, const LocalityTree& tree);

  void set_targets(Indices members, Team& team) override;
  void add(const Terms& terms, double* sums, Team& team) override;
  void fill_tile(Indices members, Tile& tile, Team& team) override {
    data_.compute_tile<T>(members, tile, team);
  }
  std::vector<double> value_errors() const override;
  double relative_cost() const override { return share_computed_; }
  bool has_neighbourhoods() const override { return true; }
  std::vector<Index> nearest(Index member, Index count) const override;

 private:
  struct CentredBox {
    Buffer<T> centre;
    Buffer<T> half_width;
  };
  struct Cluster {
    Index first = 0;
    Index count = 0;
    CentredBox box;
    std::vector<std::int32_t> varying;  // the features in the panel
    Index dense_depth = 0;              // see simd::ClusterView, also for the next
    std::vector<std::int32_t> sparse_rows;
    Buffer<T> panel;
    Buffer<T> bias;  // -|x - centre|^2 / 2
  };
  struct Stray {
    Index position;
    std::vector<double> point;
    CentredBox box;
  };
  // Neighbouring clusters, which one test can rule out together.
  struct Region {
    CentredBox box;
    std::vector<Cluster> clusters;
    std::vector<Stray> strays;

    Index rows() const { return clusters.back().first + clusters.back().count - clusters[0].first; }
  };
  struct Sources;
  struct Near;

  CentredBox enclose(const Box& box) const;
  void choose_features(Cluster& cluster, const Box& box) const;
  std::vector<bool> find_strays(const Buffer<double>& points, Index count, Box& box) const;
  void add_cluster(Indices rows, Index first, Region& region, Box& all) const;
  void enclose_group(Sources& sources, Index group) const;
  Sources prepare(Indices members, Doubles factors, double negligible_term, Team& team) const;
  Near groups_within_reach(const CentredBox& box, const Sources& sources) const;
  Index add_to_region(const Region& region, const Sources& sources, const Deadline& deadline,
                      double* sums, Team& team) const;
  void add_to_stray(const Stray& stray, const Sources& sources, const Near& near,
                    double* sums) const;
  void add_to_cluster(const Cluster& cluster, const Sources& sources, const Near& near,
                      std::byte* scratch, double* sums) const;

  const TrainingRows& data_;
  const LocalityTree& tree_;
  const GaussianSpace& space_;
  const Axes& axes_;
  Index width_;
  Index padded_width_;
  std::vector<std::pair<std::int32_t, T>> usual_values_;
  Index targets_ = 0;
  double share_computed_ = 0.5;
  std::vector<Region> regions_;
};

}  // namespace svmcore
