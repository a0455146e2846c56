#include "product/nearby_product.hpp"

#include <array>
#include <cmath>

#include "base/shared_loops.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

constexpr Index kGroupSources = 16;
constexpr Index kSourceBytes = Index{4} << 20U;  // for the sources that are prepared together
// Regions are tasks already, so their clusters become tasks only at this many times the usual size.
constexpr double kDearerToShare = 8;
// A large team cuts clusters into pieces, each of which has to prepare the sources again.
constexpr Index kFewestPieceRows = 256;
constexpr double kLongestReach = 2200;  // beyond it a value is zero in float64

}  // namespace

template <class T>
struct NearbyProduct<T>::Sources {
  std::vector<Index> rows;
  Index count;
  Buffer<T> points;
  Buffer<T> weights;
  Buffer<std::int32_t> unusual;  // see simd::SourceView
  Buffer<T> reach;               // the squared distance beyond which a source's term is negligible
  // Sources that follow each other tend to be neighbours, which one test can rule out together.
  std::vector<CentredBox> group_boxes;
  std::vector<T> group_reach;
};

// Some of the sources, with their squared distances from the centre of a box.
template <class T>
struct NearbyProduct<T>::Near {
  explicit Near(Index most) : sources(most), to_centre(most) {}

  Index count = 0;
  Buffer<std::int32_t> sources;
  Buffer<T> to_centre;
};

template <class T>
NearbyProduct<T>::NearbyProduct(const TrainingRows& data, const GaussianSpace& space,
                                const LocalityTree& tree)
    : data_(data),
      space_(space),
      axes_(space.axes),
      targets_(data, space, tree),
      width_(axes_.size()),
      padded_width_(targets_.padded_width()) {}

template <class T>
void NearbyProduct<T>::add_to_cluster(const Cluster& cluster, Range rows, const Sources& sources,
                                      const Near& near, double* sums) const {
  const simd::Routines<T>& routines = simd::routines<T>();
  const Index vectors = ceil_div(rows.size(), routines.lanes);
  const Index depth = std::ssize(cluster.varying);
  Buffer<std::byte> scratch(simd::kScratchBytesPerFeature * width_);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): filled as far as it is used
  alignas(64) std::array<double, kMostClusterRows> added;
  for (Index first = 0; first < near.count; first += Terms::kBatch) {
    std::fill_n(added.data(), vectors * routines.lanes, 0.0);
    routines.add_to_cluster(
        {cluster.box.centre.data(), cluster.panel.data() + rows.begin * depth,
         cluster.bias.data() + rows.begin, cluster.varying.data(), cluster.sparse_rows.data(),
         cluster.dense_depth, depth, vectors},
        {sources.points.data(), sources.weights.data(), sources.unusual.data(), padded_width_,
         near.sources.data() + first, near.to_centre.data() + first,
         std::min(Terms::kBatch, near.count - first)},
        scratch.data(), added.data());
    for (Index t = 0; t < rows.size(); ++t) sums[cluster.first + rows.begin + t] += added[t];
  }
}

template <class T>
void NearbyProduct<T>::add_to_stray(const Stray& stray, const Sources& sources, const Near& near,
                                    double* sums) const {
  std::vector<double> source(width_);
  for (Index first = 0; first < near.count; first += Terms::kBatch) {
    double sum = 0;
    for (Index k = first; k < std::min(first + Terms::kBatch, near.count); ++k) {
      const Index s = near.sources[k];
      axes_.read(sources.rows[s], source.data());
      sum += sources.weights[s] * std::exp2(-squared_distance(source.data(), stray.point) / 2);
    }
    sums[stray.position] += sum;
  }
}

template <class T>
void NearbyProduct<T>::enclose_group(Sources& sources, Index group) const {
  const Index first = group * kGroupSources;
  const Index last = std::min(first + kGroupSources, sources.count);
  Box box(width_);
  for (Index s = first; s < last; ++s) box.include(sources.points.data() + s * padded_width_);
  sources.group_boxes[group] = targets_.enclose(box);
  sources.group_reach[group] =
      *std::max_element(sources.reach.data() + first, sources.reach.data() + last);
}

// Two boxes are as far apart as the centre of one is from the other, widened by its size.
template <class T>
auto NearbyProduct<T>::groups_within_reach(const CentredBox& box, const Sources& sources) const
    -> Near {
  const simd::Routines<T>& routines = simd::routines<T>();
  const simd::Shape shape{1, padded_width_ / routines.lanes, padded_width_};
  Buffer<T> widened(padded_width_);
  Near near(sources.count);
  for (Index group = 0; group < std::ssize(sources.group_boxes); ++group) {
    const CentredBox& own = sources.group_boxes[group];
    routines.add(box.half_width.data(), own.half_width.data(), shape, widened.data());
    std::int32_t only = 0;
    if (routines.within_reach(own.centre.data(), &sources.group_reach[group], &only, 1,
                              box.centre.data(), widened.data(), shape.vectors, &only,
                              near.to_centre.data()) == 0)
      continue;
    const Index last = std::min((group + 1) * kGroupSources, sources.count);
    for (Index s = group * kGroupSources; s < last; ++s)
      near.sources[near.count++] = static_cast<std::int32_t>(s);
  }
  return near;
}

template <class T>
Index NearbyProduct<T>::add_to_region(const Region& region, const Sources& sources,
                                      const Deadline& deadline, double* sums, Team& team) const {
  const simd::Routines<T>& routines = simd::routines<T>();
  Near all = groups_within_reach(region.box, sources);
  const auto filter = [&](const CentredBox& box, Near& kept) {
    kept.count = routines.within_reach(sources.points.data(), sources.reach.data(),
                                       all.sources.data(), all.count, box.centre.data(),
                                       box.half_width.data(), padded_width_ / routines.lanes,
                                       kept.sources.data(), kept.to_centre.data());
    return kept.count;
  };
  const Index clusters = std::ssize(region.clusters);
  if (clusters > 1) filter(region.box, all);
  if (all.count == 0) return 0;
  std::atomic<Index> computed{0};
  const double cycles = space_.cycles * static_cast<double>(all.count * region.rows()) /
                        static_cast<double>(clusters);
  const Index piece = team.piece_length(targets_.size(), kFewestPieceRows, routines.strip);
  team.split(clusters, cycles / kDearerToShare, 1, [&](Index begin, Index end) {
    Near near(all.count);
    for (const Cluster& cluster : std::span(region.clusters).subspan(begin, end - begin)) {
      if (deadline.overdue()) return;
      computed += filter(cluster.box, near) * cluster.count;
      if (near.count == 0) continue;
      team.run(ceil_div(cluster.count, piece), [&](Index k) {
        const Range rows{k * piece, std::min((k + 1) * piece, cluster.count)};
        add_to_cluster(cluster, rows, sources, near, sums);
      });
    }
  });
  if (region.strays.empty()) return computed;
  Near near(all.count);
  for (const Stray& stray : region.strays) {
    computed += filter(stray.box, near);
    add_to_stray(stray, sources, near, sums);
  }
  return computed;
}

template <class T>
auto NearbyProduct<T>::prepare(Indices members, Doubles factors, double negligible_term,
                               Team& team) const -> Sources {
  const Index count = std::ssize(members);
  const Index groups = ceil_div(count, kGroupSources);
  Sources sources{take(data_.rows, members, team),
                  count,
                  Buffer<T>(count * padded_width_),
                  Buffer<T>(count),
                  Buffer<std::int32_t>(count * (padded_width_ + 1)),
                  Buffer<T>(count),
                  std::vector<CentredBox>(groups),
                  std::vector<T>(groups)};
  const auto read = [&](Index s) {
    axes_.prefetch_ahead(sources.rows, s);
    T* point = sources.points.data() + s * padded_width_;
    axes_.read(sources.rows[s], point);
    std::fill(point + width_, point + padded_width_, T{0});
    std::int32_t* unusual = sources.unusual.data() + s * (padded_width_ + 1);
    for (const auto& [k, usual] : targets_.usual_values()) {
      *unusual = k;
      unusual += point[k] != usual ? 1 : 0;
    }
    *unusual = -1;
    const double weight = space_.weight * factors[s];
    sources.weights[s] = static_cast<T>(weight);
    sources.reach[s] =
        static_cast<T>(std::min(kLongestReach, 2 * std::log2(std::abs(weight) / negligible_term)));
  };
  team.split(count, 2 * (data_.plan.cycles_per_row() + kFetchCycles), kGroupSources,
             [&](Index begin, Index end) {
               for (Index s = begin; s < end; ++s) read(s);
               for (Index s = begin; s < end; s += kGroupSources)
                 enclose_group(sources, s / kGroupSources);
             });
  return sources;
}

// Sources from one spot keep few regions busy, so many batches of them go together.
template <class T>
void NearbyProduct<T>::add(const Terms& terms, double* sums, Team& team) {
  const Index count = std::ssize(terms.sources);
  const double negligible_term = terms.negligible / static_cast<double>(count);
  const Deadline deadline = count > Terms::kBatch ? terms.deadline : Deadline{};
  const Index together =
      round_up(kSourceBytes / (padded_width_ * Index{sizeof(T) + 4}), Terms::kBatch);
  const std::vector<Region>& regions = targets_.regions();
  std::atomic<Index> computed{0};
  for (Index first = 0; first < count; first += together) {
    const Index size = std::min(together, count - first);
    const Sources sources = prepare(terms.sources.subspan(first, size),
                                    terms.coefficients.subspan(first, size), negligible_term, team);
    team.run(std::ssize(regions), [&](Index index) {
      computed += add_to_region(regions[index], sources, deadline, sums, team);
    });
    deadline.throw_if_overdue();
  }
  data_.counts.computed += computed;
  computed_share_.record(computed, targets_.size() * count);
}

template class NearbyProduct<float>;
template class NearbyProduct<double>;

}  // namespace svmcore
