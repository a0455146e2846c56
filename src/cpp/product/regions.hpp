#pragma once

// What the products share that skip distant sources. Their targets are packed in clusters of
// neighbours, and neighbouring clusters form a region, which one test can rule out and one task
// works on.

#include "base/tuning.hpp"
#include "data/locality_tree.hpp"
#include "product/training_rows.hpp"

namespace svmcore {

// The targets of one cluster.
struct ClusterRows {
  Index first;   // its position among all targets
  Indices rows;  // of the inputs
};

// Replaces `regions` by make(clusters) for each region of these arranged members.
template <class Region, class Make>
void cut_regions(const TrainingRows& data, const LocalityTree& tree, Indices members,
                 Index cluster_rows, std::vector<Region>& regions, Team& team, Make make) {
  const std::vector<Index> ranks = tree.ranks_of(members);
  const std::vector<Index> edges =
      tree.cut(ranks, std::clamp(std::ssize(members) / kTuning.nearby.regions_wanted, cluster_rows,
                                 kTuning.nearby.region_rows));
  regions.clear();
  regions.resize(edges.size() - 1);
  team.run(std::ssize(regions), [&](Index index) {
    const Index first = edges[index];
    const Index count = edges[index + 1] - first;
    const std::vector<Index> rows = take(data.rows, members.subspan(first, count));
    const std::vector<Index> cuts = tree.cut(Indices(ranks).subspan(first, count), cluster_rows);
    std::vector<ClusterRows> clusters;
    for (Index c = 0; c + 1 < std::ssize(cuts); ++c)
      clusters.push_back({first + cuts[c], Indices(rows).subspan(cuts[c], cuts[c + 1] - cuts[c])});
    regions[index] = make(clusters);
  });
}

// A search for the nearest rows visits clusters in the order of their boxes' distances, until they
// hold the rows wanted several times over.
inline bool searched_enough(Index clusters, Index rows, Index wanted) {
  return clusters >= kTuning.nearby.fewest_searched_clusters &&
         rows >= kTuning.nearby.searched_per_neighbour * wanted;
}

// The share of pairs that were not skipped, as a running mean over the last products.
class ComputedShare {
 public:
  double value() const { return share_; }
  void record(Index computed, Index pairs) {
    if (pairs > 0)
      share_ += (static_cast<double>(computed) / static_cast<double>(pairs) - share_) / 2;
  }

 private:
  double share_ = 0.5;
};

}  // namespace svmcore
