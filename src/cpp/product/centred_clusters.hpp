#pragma once

#include "product/gaussian_space.hpp"
#include "product/regions.hpp"

namespace svmcore {

inline constexpr Index kMostClusterRows = 2048;

inline double squared_distance(const double* point, Doubles other) {
  double squares = 0;
  for (const double coordinate : other) {
    const double step = *point++ - coordinate;
    squares += step * step;
  }
  return squares;
}

// The targets of a NearbyProduct.
//
// Each cluster works relative to its own centre, which removes cancellation, and leaves out the
// features that are constant within it. Where most rows share one value of a feature, as in a
// one-hot column, the centre takes that value, and the feature costs nothing for the sources that
// have it too.
//
// A *stray* lies so far from the rest of its cluster that it is left out, and summed on its own.
template <class T>
class CentredClusters {
 public:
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
  struct Region {
    CentredBox box;
    std::vector<Cluster> clusters;
    std::vector<Stray> strays;

    Index rows() const { return clusters.back().first + clusters.back().count - clusters[0].first; }
  };
  using UsualValues = std::vector<std::pair<std::int32_t, T>>;

  CentredClusters(const TrainingRows& data, const GaussianSpace& space, const LocalityTree& tree);

  void set(Indices members, Team& team);
  Index size() const { return size_; }
  const std::vector<Region>& regions() const { return regions_; }
  const UsualValues& usual_values() const { return usual_values_; }
  Index padded_width() const { return padded_width_; }
  CentredBox enclose(const Box& box) const;

  // As in Product.
  std::vector<double> value_errors() const;
  std::vector<Index> nearest(Index member, Index count) const;

 private:
  void choose_features(Cluster& cluster, const Box& box) const;
  std::vector<bool> find_strays(const Buffer<double>& points, Index count, Box& box) const;
  void add_cluster(Indices rows, Index first, Region& region, Box& all) const;

  const TrainingRows& data_;
  const LocalityTree& tree_;
  const GaussianSpace& space_;
  const Axes& axes_;
  Index width_;
  Index padded_width_;
  UsualValues usual_values_;
  Index size_ = 0;
  std::vector<Region> regions_;
};

}  // namespace svmcore
