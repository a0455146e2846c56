#include "product/boxed_product.hpp"

#include "base/shared_loops.hpp"
#include "product/keep_nearest.hpp"

namespace svmcore {

template <class T>
struct BoxedProduct<T>::Sources {
  Points<T> points;
  Doubles weights;
  std::vector<double> coordinates;
  std::vector<double> reach;  // the distance beyond which a source's term is negligible
};

template <class T>
BoxedProduct<T>::BoxedProduct(const TrainingRows& data, const BoxedTerms& terms,
                              const LocalityTree& tree)
    : data_(data),
      plan_(terms.plan),
      decay_(terms.decay),
      tree_(tree),
      axes_(decay_ ? decay_->axes(data.inputs) : Axes{}) {}

template <class T>
auto BoxedProduct<T>::make_region(std::span<const ClusterRows> clusters) const -> Region {
  Region region{Box(axes_.size())};
  std::vector<double> point(axes_.size());
  Team alone(1);
  for (const auto& [first, rows] : clusters) {
    Box box(axes_.size());
    for (const Index row : rows) {
      axes_.read(row, point.data());
      box.include(point.data());
    }
    region.box.include(box);
    region.clusters.push_back(
        {first, std::move(box),
         Gram<T>(plan_).panels(data_.inputs, std::vector(rows.begin(), rows.end()), alone)});
  }
  return region;
}

template <class T>
void BoxedProduct<T>::set_targets(Indices members, Team& team) {
  targets_ = std::ssize(members);
  cut_regions(data_, tree_, members, kTuning.nearby.cluster_rows, regions_, team,
              [&](std::span<const ClusterRows> clusters) { return make_region(clusters); });
}

template <class T>
std::vector<Index> BoxedProduct<T>::within_reach(const Sources& sources, Indices candidates,
                                                 const Box& box) const {
  std::vector<Index> near(candidates.begin(), candidates.end());
  if (!decay_) return near;
  std::erase_if(near, [&](Index s) {
    const double* point = sources.coordinates.data() + s * axes_.size();
    return decay_->distance(point, point, box) >= sources.reach[s];
  });
  return near;
}

template <class T>
Index BoxedProduct<T>::add_to_region(const Region& region, const Sources& sources, double* sums,
                                     Team& team) const {
  const std::vector<Index> candidates =
      within_reach(sources, index_range(0, sources.points.size()), region.box);
  if (candidates.empty()) return 0;
  std::atomic<Index> computed{0};
  team.run(std::ssize(region.clusters), [&](Index index) {
    const Cluster& cluster = region.clusters[index];
    const std::vector<Index> near = within_reach(sources, candidates, cluster.box);
    const Index count = cluster.panels.size();
    if (near.empty()) return;
    std::vector<const T*> rows;
    const std::vector<double> weights = take(sources.weights, near);
    Buffer<double> totals(round_up(count, simd::kPadding), 0.0);
    const auto add_block = [&](const Block<T>& block) {
      rows.resize(block.shape.rows);
      for (Index r = 0; r < block.shape.rows; ++r) rows[r] = block.row(r);
      simd::routines<T>().combine_rows(rows.data(), weights.data() + block.first_row,
                                       block.shape.rows, block.shape.vectors,
                                       totals.data() + block.first_column);
    };
    const bool all = std::ssize(near) == sources.points.size();
    const Points<T> some = all ? Points<T>{} : subset(plan_, sources.points, near);
    Gram<T>(plan_).scan(all ? sources.points : some, 0, std::ssize(near), cluster.panels, team,
                        add_block);
    for (Index t = 0; t < count; ++t) sums[cluster.first + t] += totals[t];
    computed += std::ssize(near) * count;
  });
  return computed;
}

template <class T>
void BoxedProduct<T>::add(const Terms& terms, double* sums, Team& team) {
  std::atomic<Index> computed{0};
  const double negligible_term = terms.negligible / static_cast<double>(terms.sources.size());
  terms.for_each_batch([&](Indices batch, Doubles factors) {
    Sources sources{Gram<T>(plan_).points(data_.inputs, take(data_.rows, batch), team), factors,
                    std::vector<double>(batch.size() * axes_.size()),
                    std::vector<double>(batch.size())};
    for_each_index(decay_ ? std::ssize(batch) : 0, 2 * kFetchCycles, team, [&](Index s) {
      axes_.read(sources.points.rows[s], sources.coordinates.data() + s * axes_.size());
      sources.reach[s] = decay_->reach(negligible_term / std::abs(factors[s]));
    });
    team.run(std::ssize(regions_),
             [&](Index index) { computed += add_to_region(regions_[index], sources, sums, team); });
  });
  data_.counts.computed += computed;
  computed_share_.record(computed, targets_ * std::ssize(terms.sources));
}

// The kernel's own values say which of the rows searched are nearest.
template <class T>
std::vector<Index> BoxedProduct<T>::nearest(Index member, Index count) const {
  std::vector<double> point(axes_.size());
  axes_.read(data_.rows[member], point.data());
  std::vector<std::pair<double, const Cluster*>> visits;
  for (const Region& region : regions_) {
    for (const Cluster& cluster : region.clusters)
      visits.emplace_back(decay_->distance(point.data(), point.data(), cluster.box), &cluster);
  }
  std::ranges::stable_sort(visits, {}, [](const auto& visit) { return visit.first; });
  Team alone(1);
  const Gram<T> gram(plan_);
  const Points<T> anchor = gram.points(data_.inputs, {data_.rows[member]}, alone);
  std::vector<Index> positions;
  std::vector<T> remoteness;
  Index searched = 0;
  for (const auto& visit : visits) {
    if (searched_enough(searched++, std::ssize(positions), count)) break;
    gram.scan(anchor, 0, 1, visit.second->panels, alone, [&](const Block<T>& block) {
      for (Index c = 0; c < block.columns; ++c) {
        positions.push_back(visit.second->first + block.first_column + c);
        remoteness.push_back(-std::abs(block.values[c]));
      }
    });
  }
  return keep_nearest(std::move(positions), remoteness, count);
}

template class BoxedProduct<float>;
template class BoxedProduct<double>;

}  // namespace svmcore
