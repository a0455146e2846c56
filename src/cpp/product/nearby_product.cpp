#include "product/nearby_product.hpp"

#include <array>
#include <cmath>
#include <numbers>

#include "product/keep_nearest.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

// Small clusters skip more. Where nothing can be skipped, large ones prepare each source less
// often.
constexpr Index kClusterRows = 512;
constexpr Index kMostClusterRows = 2048;
constexpr Index kClustersWanted = 48;
constexpr double kUsualReach = 46;  // the squared distance at which a value falls to 1e-7
constexpr Index kRegionRows = 4096;
constexpr Index kRegionsWanted = 24;
constexpr Index kGroupSources = 16;
constexpr Index kSearchedPerNeighbour = 2;
constexpr Index kFewestSearchedClusters = 4;
// A feature has a usual value if three quarters of so many rows share it.
constexpr Index kSampleRows = 64;
// Fewer such features than these cost less when they are treated like the others.
constexpr Index kFewestSparseFeatures = 4;

}  // namespace

template <class T>
struct NearbyProduct<T>::Sources {
  Index count;
  Buffer<T> points;
  Buffer<T> weights;
  Buffer<std::int32_t> unusual;  // see simd::SourceView
  Buffer<T> reach;               // the squared distance beyond which a source's term is negligible
  // Sources that follow each other tend to be neighbours, which one test can rule out together.
  std::vector<Box> group_boxes;
  std::vector<T> group_reach;
};

template <class T>
struct NearbyProduct<T>::Scratch {
  alignas(64) std::array<double, kMostClusterRows> sums;
  std::array<std::int32_t, Terms::kBatch> in_region;
  std::array<std::int32_t, Terms::kBatch> in_cluster;
  std::array<T, Terms::kBatch> to_centre;
  Buffer<std::byte> memory;
};

template <class T>
NearbyProduct<T>::NearbyProduct(const TrainingRows& data, const LocalityTree& tree)
    : data_(data),
      tree_(tree),
      matrix_(data.inputs[data.plan.frames()[0].measure.input].matrix),
      padded_width_(round_up(matrix_.columns, simd::routines<T>().lanes)),
      origin_(data.plan.frames()[0].centre),
      scale_(std::sqrt(2 * std::numbers::log2e * data.plan.frames()[0].steepness)) {
  origin_.resize(matrix_.columns, 0.0);
  const std::vector<Index> sample = evenly_spaced(data_.rows, kSampleRows);
  const Index count = std::ssize(sample);
  Buffer<T> points(count * padded_width_);
  for (Index r = 0; r < count; ++r)
    centre_row(matrix_, sample[r], origin_.data(), scale_, points.data() + r * padded_width_);
  find_usual_values(points, count);
  Index far = 0;
  for (Index r = 0; r < count / 2; ++r) {
    double squares = 0;
    for (Index k = 0; k < matrix_.columns; ++k) {
      const double step =
          points[r * padded_width_ + k] - points[(r + count / 2) * padded_width_ + k];
      squares += step * step;
    }
    far += squares > kUsualReach ? 1 : 0;
  }
  skips_little_ = 8 * far < count;  // a quarter of the pairs
}

template <class T>
void NearbyProduct<T>::find_usual_values(const Buffer<T>& points, Index count) {
  for (Index k = 0; k < matrix_.columns; ++k) {
    const T* column = points.data() + k;
    T candidate = 0;  // by Boyer and Moore's majority vote
    for (Index r = 0, lead = 0; r < count; ++r) {
      if (lead == 0) candidate = column[r * padded_width_];
      lead += column[r * padded_width_] == candidate ? 1 : -1;
    }
    Index equal = 0;
    for (Index r = 0; r < count; ++r) equal += column[r * padded_width_] == candidate ? 1 : 0;
    if (4 * equal >= 3 * count) usual_values_.emplace_back(k, candidate);
  }
  if (std::ssize(usual_values_) < kFewestSparseFeatures) usual_values_.clear();
}

// The centre moves to a usual value only inside the cluster's range, so the box at most doubles.
template <class T>
void NearbyProduct<T>::choose_features(Cluster& cluster, Doubles low, Doubles high) const {
  std::vector<std::pair<std::int32_t, T>> sparse = usual_values_;
  std::erase_if(sparse, [&](const auto& entry) {
    const auto [k, usual] = entry;
    return !(high[k] > low[k]) || usual < static_cast<T>(low[k]) || usual > static_cast<T>(high[k]);
  });
  if (std::ssize(sparse) < kFewestSparseFeatures) sparse.clear();
  auto next_sparse = sparse.begin();
  for (std::int32_t k = 0; k < matrix_.columns; ++k) {
    if (next_sparse != sparse.end() && next_sparse->first == k) {
      ++next_sparse;
    } else if (high[k] > low[k]) {
      cluster.varying.push_back(k);
    }
  }
  cluster.dense_depth = std::ssize(cluster.varying);
  if (!sparse.empty()) cluster.sparse_rows.assign(matrix_.columns, -1);
  for (const auto& [k, usual] : sparse) {
    cluster.sparse_rows[k] = static_cast<std::int32_t>(cluster.varying.size());
    cluster.varying.push_back(k);
    cluster.box.centre[k] = usual;
    cluster.box.half_width[k] = static_cast<T>(std::max(high[k] - usual, usual - low[k]));
  }
}

template <class T>
auto NearbyProduct<T>::enclose(const std::vector<double>& low,
                               const std::vector<double>& high) const -> Box {
  Box box{Buffer<T>(padded_width_, T{0}), Buffer<T>(padded_width_, T{0})};
  for (Index k = 0; k < matrix_.columns; ++k) {
    box.centre[k] = static_cast<T>((low[k] + high[k]) / 2);
    box.half_width[k] = static_cast<T>((high[k] - low[k]) / 2);
  }
  return box;
}

template <class T>
auto NearbyProduct<T>::make_cluster(Indices rows, std::vector<double>& region_low,
                                    std::vector<double>& region_high) const -> Cluster {
  const Index count = std::ssize(rows);
  const Index width = matrix_.columns;
  Buffer<double> points(count * width);
  std::vector<double> low(width, kInfinity);
  std::vector<double> high(width, -kInfinity);
  for (Index r = 0; r < count; ++r) {
    matrix_.prefetch_ahead(rows, r);
    double* point = points.data() + r * width;
    centre_row(matrix_, rows[r], origin_.data(), scale_, point);
    for (Index k = 0; k < width; ++k) {
      low[k] = std::min(low[k], point[k]);
      high[k] = std::max(high[k], point[k]);
    }
  }

  Cluster cluster{.count = count, .box = enclose(low, high)};
  choose_features(cluster, low, high);
  for (Index k = 0; k < width; ++k) {
    region_low[k] = std::min(region_low[k], low[k]);
    region_high[k] = std::max(region_high[k], high[k]);
  }
  const Index depth = std::ssize(cluster.varying);
  const Index padded = round_up(count, simd::routines<T>().strip);
  Buffer<T> offsets(count * depth);
  cluster.bias = Buffer<T>(padded, T{0});
  for (Index r = 0; r < count; ++r) {
    double squares = 0;
    for (Index j = 0; j < depth; ++j) {
      const Index k = cluster.varying[j];
      const auto offset = static_cast<T>(points[r * width + k] - cluster.box.centre[k]);
      offsets[r * depth + j] = offset;
      squares += double{offset} * offset;
    }
    cluster.bias[r] = static_cast<T>(-squares / 2);
  }
  cluster.panel = Buffer<T>(padded * depth);
  pack_strips(offsets.data(), count, depth, cluster.panel.data());
  return cluster;
}

template <class T>
void NearbyProduct<T>::set_targets(Indices members, Team& team) {
  targets_ = std::ssize(members);
  std::vector<Index> ranks(members.size());
  std::ranges::transform(members, ranks.begin(), [&](Index m) { return tree_.rank(m); });
  const Index cluster_rows = std::clamp(targets_ / kClustersWanted, kClusterRows,
                                        skips_little_ ? kMostClusterRows : kClusterRows);
  const std::vector<Index> edges =
      tree_.cut(ranks, std::clamp(targets_ / kRegionsWanted, cluster_rows, kRegionRows));
  regions_.clear();
  regions_.resize(edges.size() - 1);
  team.run(std::ssize(regions_), [&](Index index) {
    const Index first = edges[index];
    const Index count = edges[index + 1] - first;
    const std::vector<Index> rows = take(data_.rows, members.subspan(first, count));
    const std::vector<Index> cuts = tree_.cut(Indices(ranks).subspan(first, count), cluster_rows);
    std::vector<double> low(matrix_.columns, kInfinity);
    std::vector<double> high(matrix_.columns, -kInfinity);
    Region& region = regions_[index];
    for (Index c = 0; c + 1 < std::ssize(cuts); ++c) {
      region.clusters.push_back(
          make_cluster(Indices(rows).subspan(cuts[c], cuts[c + 1] - cuts[c]), low, high));
      region.clusters.back().first = first + cuts[c];
    }
    region.box = enclose(low, high);
  });
  // The largest first, so that the threads finish together.
  std::ranges::stable_sort(regions_, std::greater{}, [](const Region& region) {
    return region.clusters.back().first + region.clusters.back().count - region.clusters[0].first;
  });
}

template <class T>
void NearbyProduct<T>::add_to_cluster(const Cluster& cluster, const Sources& sources, Index count,
                                      Scratch& scratch, double* sums) const {
  const simd::Routines<T>& routines = simd::routines<T>();
  const Index vectors = ceil_div(cluster.count, routines.lanes);
  std::fill_n(scratch.sums.data(), vectors * routines.lanes, 0.0);
  routines.add_to_cluster(
      {cluster.box.centre.data(), cluster.panel.data(), cluster.bias.data(), cluster.varying.data(),
       cluster.sparse_rows.data(), cluster.dense_depth, std::ssize(cluster.varying), vectors},
      {sources.points.data(), sources.weights.data(), sources.unusual.data(), padded_width_,
       scratch.in_cluster.data(), scratch.to_centre.data(), count},
      scratch.memory.data(), scratch.sums.data());
  for (Index t = 0; t < cluster.count; ++t) sums[cluster.first + t] += scratch.sums[t];
}

template <class T>
void NearbyProduct<T>::enclose_group(Sources& sources, Index group) const {
  const Index first = group * kGroupSources;
  const Index last = std::min(first + kGroupSources, sources.count);
  std::vector<double> low(matrix_.columns, kInfinity);
  std::vector<double> high(matrix_.columns, -kInfinity);
  for (Index s = first; s < last; ++s) {
    const T* point = sources.points.data() + s * padded_width_;
    for (Index k = 0; k < matrix_.columns; ++k) {
      low[k] = std::min<double>(low[k], point[k]);
      high[k] = std::max<double>(high[k], point[k]);
    }
  }
  sources.group_boxes[group] = enclose(low, high);
  sources.group_reach[group] =
      *std::max_element(sources.reach.data() + first, sources.reach.data() + last);
}

// Two boxes are as far apart as the centre of one is from the other, widened by its size.
template <class T>
Index NearbyProduct<T>::groups_within_reach(const Box& box, const Sources& sources,
                                            Scratch& scratch) const {
  const simd::Routines<T>& routines = simd::routines<T>();
  const simd::Shape shape{1, padded_width_ / routines.lanes, padded_width_};
  Buffer<T> widened(padded_width_);
  Index count = 0;
  for (Index group = 0; group < std::ssize(sources.group_boxes); ++group) {
    const Box& own = sources.group_boxes[group];
    routines.add(box.half_width.data(), own.half_width.data(), shape, widened.data());
    std::int32_t only = 0;
    if (routines.within_reach(own.centre.data(), &sources.group_reach[group], &only, 1,
                              box.centre.data(), widened.data(), shape.vectors, &only,
                              scratch.to_centre.data()) == 0)
      continue;
    const Index last = std::min((group + 1) * kGroupSources, sources.count);
    for (Index s = group * kGroupSources; s < last; ++s)
      scratch.in_region[count++] = static_cast<std::int32_t>(s);
  }
  return count;
}

template <class T>
Index NearbyProduct<T>::add_to_region(const Region& region, const Sources& sources,
                                      double* sums) const {
  const simd::Routines<T>& routines = simd::routines<T>();
  Scratch scratch;  // NOLINT(cppcoreguidelines-pro-type-member-init): written before it is read
  scratch.memory = Buffer<std::byte>(simd::kScratchBytesPerFeature * matrix_.columns);
  const auto filter = [&](const Box& box, const auto& candidates, Index count, auto& kept) {
    return routines.within_reach(sources.points.data(), sources.reach.data(), candidates.data(),
                                 count, box.centre.data(), box.half_width.data(),
                                 padded_width_ / routines.lanes, kept.data(),
                                 scratch.to_centre.data());
  };
  Index near_region = groups_within_reach(region.box, sources, scratch);
  if (region.clusters.size() > 1) {
    near_region = filter(region.box, scratch.in_region, near_region, scratch.in_region);
  }
  Index computed = 0;
  for (const Cluster& cluster : region.clusters) {
    const Index near = filter(cluster.box, scratch.in_region, near_region, scratch.in_cluster);
    if (near > 0) add_to_cluster(cluster, sources, near, scratch, sums);
    computed += near * cluster.count;
  }
  return computed;
}

template <class T>
void NearbyProduct<T>::add(const Terms& terms, double* sums, Team& team) {
  std::atomic<Index> computed{0};
  const double negligible_term = terms.negligible / static_cast<double>(terms.sources.size());
  terms.for_each_batch([&](Indices batch, Doubles factors) {
    const Index count = std::ssize(batch);
    const std::vector<Index> rows = take(data_.rows, batch);
    const Index groups = ceil_div(count, kGroupSources);
    Sources prepared{count,
                     Buffer<T>(count * padded_width_, T{0}),
                     Buffer<T>(count),
                     Buffer<std::int32_t>(count * (padded_width_ + 1)),
                     Buffer<T>(count),
                     std::vector<Box>(groups),
                     std::vector<T>(groups)};
    team.split(count, 2 * data_.plan.cycles_per_row() + 60, kGroupSources,
               [&](Index begin, Index end) {
                 for (Index s = begin; s < end; ++s) {
                   matrix_.prefetch_ahead(rows, s);
                   T* point = prepared.points.data() + s * padded_width_;
                   centre_row(matrix_, rows[s], origin_.data(), scale_, point);
                   std::int32_t* unusual = prepared.unusual.data() + s * (padded_width_ + 1);
                   for (const auto& [k, usual] : usual_values_) {
                     *unusual = k;
                     unusual += point[k] != usual ? 1 : 0;
                   }
                   *unusual = -1;
                   prepared.weights[s] = static_cast<T>(factors[s]);
                   prepared.reach[s] =
                       static_cast<T>(2 * std::log2(std::abs(factors[s]) / negligible_term));
                 }
                 for (Index s = begin; s < end; s += kGroupSources)
                   enclose_group(prepared, s / kGroupSources);
               });
    team.run(std::ssize(regions_),
             [&](Index index) { computed += add_to_region(regions_[index], prepared, sums); });
  });
  data_.counts.computed += computed;
  const auto pairs = static_cast<double>(targets_ * std::ssize(terms.sources));
  if (pairs > 0) share_computed_ += (static_cast<double>(computed) / pairs - share_computed_) / 2;
}

// With x and z taken about the cluster's centre and d = |x - z|, the exponent is made of terms no
// larger than (2 |x| + d)^2 / 2. Moving the rows there has shifted it by up to d times their
// rounding. The value is 2^(-d^2 / 2), so that it is below 1 / d and below 1.1 / d^2.
template <class T>
std::vector<double> NearbyProduct<T>::value_errors() const {
  constexpr double kUnit = std::numeric_limits<T>::epsilon() / 2;
  const double summing = rounding_of(static_cast<double>(matrix_.columns) + 6, kUnit);
  std::vector<double> errors(targets_);
  for (const Region& region : regions_) {
    for (const Cluster& cluster : region.clusters) {
      const T* centre = cluster.box.centre.data();
      const double from_origin =
          std::sqrt(std::inner_product(centre, centre + matrix_.columns, centre, 0.0));
      for (Index t = 0; t < cluster.count; ++t) {
        const double squared = -2.0 * cluster.bias[t];
        errors[cluster.first + t] =
            summing * (3 * squared + 1) + kUnit * (16 + 6 * (from_origin + std::sqrt(squared)));
      }
    }
  }
  return errors;
}

// Clusters are searched in the order of their boxes' distances, until they hold the rows wanted
// several times over.
template <class T>
std::vector<Index> NearbyProduct<T>::nearest(Index member, Index count) const {
  const simd::Routines<T>& routines = simd::routines<T>();
  Buffer<T> point(matrix_.columns);
  centre_row(matrix_, data_.rows[member], origin_.data(), scale_, point.data());
  struct Visit {
    double to_box;
    double to_centre;
    const Cluster* cluster;
  };
  std::vector<Visit> visits;
  for (const Region& region : regions_) {
    for (const Cluster& cluster : region.clusters) {
      Visit visit{0, 0, &cluster};
      const T* centre = cluster.box.centre.data();
      const T* half_width = cluster.box.half_width.data();
      for (Index k = 0; k < matrix_.columns; ++k) {
        const T offset = std::abs(point[k] - centre[k]);
        const T outside = std::max(offset - half_width[k], T{0});
        visit.to_box += outside * outside;
        visit.to_centre += offset * offset;
      }
      visits.push_back(visit);
    }
  }
  std::ranges::stable_sort(visits, {},
                           [](const Visit& v) { return std::pair(v.to_box, v.to_centre); });

  std::vector<Index> positions;
  std::vector<T> distances;
  Buffer<T> offsets(matrix_.columns);
  Buffer<T> dots(simd::kRowGroup * kMostClusterRows);
  Index searched = 0;
  for (const auto& [to_box, to_centre, cluster] : visits) {
    if (++searched > kFewestSearchedClusters &&
        std::ssize(positions) >= kSearchedPerNeighbour * count)
      break;
    T* offset = offsets.data();
    for (const Index k : cluster->varying) *offset++ = point[k] - cluster->box.centre[k];
    const Index depth = std::ssize(cluster->varying);
    const Index vectors = ceil_div(cluster->count, routines.lanes);
    routines.dense_measure[0](offsets.data(), depth, cluster->panel.data(), depth,
                              {1, vectors, kMostClusterRows}, dots.data());
    for (Index t = 0; t < cluster->count; ++t) {
      positions.push_back(cluster->first + t);
      distances.push_back(static_cast<T>(to_centre) - 2 * (dots[t] + cluster->bias[t]));
    }
  }
  return keep_nearest(std::move(positions), distances, count);
}

template class NearbyProduct<float>;
template class NearbyProduct<double>;

}  // namespace svmcore
