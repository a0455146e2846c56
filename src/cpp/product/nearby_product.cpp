#include "product/nearby_product.hpp"

#include <array>
#include <cmath>
#include <queue>

#include "base/tuning.hpp"
#include "product/keep_nearest.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

constexpr const NearbyTuning& kTuned = kTuning.nearby;
constexpr Index kMostClusterRows = 2048;
constexpr Index kGroupSources = 16;
constexpr Index kSourceBytes = Index{4} << 20U;  // for the sources that are prepared together
// Regions are tasks already, so their clusters become tasks only at this many times the usual size.
constexpr double kDearerToShare = 8;
constexpr double kStrayBias = -1e30;
constexpr double kLongestReach = 2200;  // beyond it a value is zero in float64

double squared_distance(const double* point, Doubles other) {
  double squares = 0;
  for (const double coordinate : other) {
    const double step = *point++ - coordinate;
    squares += step * step;
  }
  return squares;
}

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
      tree_(tree),
      space_(space),
      axes_(space.axes),
      width_(axes_.size()),
      padded_width_(round_up(width_, simd::routines<T>().lanes)),
      usual_values_(space.usual_values.begin(), space.usual_values.end()) {}

// The centre moves to a usual value only inside the cluster's range, so the box at most doubles.
template <class T>
void NearbyProduct<T>::choose_features(Cluster& cluster, const Box& box) const {
  const Doubles low = box.low;
  const Doubles high = box.high;
  std::vector<std::pair<std::int32_t, T>> sparse = usual_values_;
  std::erase_if(sparse, [&](const auto& entry) {
    const auto [k, usual] = entry;
    return !(high[k] > low[k]) || usual < static_cast<T>(low[k]) || usual > static_cast<T>(high[k]);
  });
  if (std::ssize(sparse) < kTuned.fewest_sparse_axes) sparse.clear();
  auto next_sparse = sparse.begin();
  for (std::int32_t k = 0; k < width_; ++k) {
    if (next_sparse != sparse.end() && next_sparse->first == k) {
      ++next_sparse;
    } else if (high[k] > low[k]) {
      cluster.varying.push_back(k);
    }
  }
  cluster.dense_depth = std::ssize(cluster.varying);
  if (!sparse.empty()) cluster.sparse_rows.assign(width_, -1);
  for (const auto& [k, usual] : sparse) {
    cluster.sparse_rows[k] = static_cast<std::int32_t>(cluster.varying.size());
    cluster.varying.push_back(k);
    cluster.box.centre[k] = usual;
    cluster.box.half_width[k] = static_cast<T>(std::max(high[k] - usual, usual - low[k]));
  }
}

// The box is widened by the rounding of coordinates, which far from the origin is not small.
template <class T>
auto NearbyProduct<T>::enclose(const Box& box) const -> CentredBox {
  constexpr double kWidening = 2 * std::numeric_limits<T>::epsilon();
  CentredBox centred{Buffer<T>(padded_width_, T{0}), Buffer<T>(padded_width_, T{0})};
  for (Index k = 0; k < width_; ++k) {
    centred.centre[k] = static_cast<T>((box.low[k] + box.high[k]) / 2);
    centred.half_width[k] = static_cast<T>((box.high[k] - box.low[k]) / 2 +
                                           kWidening * std::max(-box.low[k], box.high[k]));
  }
  return centred;
}

// Empty if there are none. Otherwise `box` shrinks to the other points and their median.
template <class T>
std::vector<bool> NearbyProduct<T>::find_strays(const Buffer<double>& points, Index count,
                                                Box& box) const {
  double corner = 0;
  for (Index k = 0; k < width_; ++k) corner += std::pow((box.high[k] - box.low[k]) / 2, 2);
  if (corner <= kTuned.stray) return {};
  std::vector<double> median(width_);
  std::vector<double> column(count);
  for (Index k = 0; k < width_; ++k) {
    for (Index r = 0; r < count; ++r) column[r] = points[r * width_ + k];
    std::ranges::nth_element(column, column.begin() + count / 2);
    median[k] = column[count / 2];
  }
  box = Box(width_);
  box.include(median.data());
  std::vector<bool> strays(count);
  for (Index r = 0; r < count; ++r) {
    const double* point = points.data() + r * width_;
    strays[r] = squared_distance(point, median) > kTuned.stray;
    if (!strays[r]) box.include(point);
  }
  return strays;
}

template <class T>
void NearbyProduct<T>::add_cluster(Indices rows, Index first, Region& region, Box& all) const {
  const Index count = std::ssize(rows);
  const Index width = width_;
  Buffer<double> points(count * width);
  Box box(width);
  for (Index r = 0; r < count; ++r) {
    axes_.prefetch_ahead(rows, r);
    axes_.read(rows[r], points.data() + r * width);
    box.include(points.data() + r * width);
  }
  all.include(box);
  const std::vector<bool> strays = find_strays(points, count, box);

  Cluster cluster{.first = first, .count = count, .box = enclose(box)};
  choose_features(cluster, box);
  const Index depth = std::ssize(cluster.varying);
  const Index padded = round_up(count, simd::routines<T>().strip);
  Buffer<T> offsets(count * depth);
  cluster.bias = Buffer<T>(padded, T{0});
  for (Index r = 0; r < count; ++r) {
    if (!strays.empty() && strays[r]) {
      std::vector<double> point(points.data() + r * width, points.data() + (r + 1) * width);
      Box own(width);
      own.include(point.data());
      region.strays.push_back({first + r, std::move(point), enclose(own)});
      std::fill_n(offsets.data() + r * depth, depth, T{0});
      cluster.bias[r] = static_cast<T>(kStrayBias);
      continue;
    }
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
  region.clusters.push_back(std::move(cluster));
}

template <class T>
void NearbyProduct<T>::set_targets(Indices members, Team& team) {
  targets_ = std::ssize(members);
  const std::vector<Index> ranks = tree_.ranks_of(members);
  const Index cluster_rows =
      std::clamp(targets_ / kTuned.clusters_wanted, kTuned.cluster_rows,
                 space_.far_share < kTuned.little_to_skip ? kMostClusterRows : kTuned.cluster_rows);
  const std::vector<Index> edges = tree_.cut(
      ranks, std::clamp(targets_ / kTuned.regions_wanted, cluster_rows, kTuned.region_rows));
  regions_.clear();
  regions_.resize(edges.size() - 1);
  team.run(std::ssize(regions_), [&](Index index) {
    const Index first = edges[index];
    const Index count = edges[index + 1] - first;
    const std::vector<Index> rows = take(data_.rows, members.subspan(first, count));
    const std::vector<Index> cuts = tree_.cut(Indices(ranks).subspan(first, count), cluster_rows);
    Box all(width_);
    Region& region = regions_[index];
    for (Index c = 0; c + 1 < std::ssize(cuts); ++c)
      add_cluster(Indices(rows).subspan(cuts[c], cuts[c + 1] - cuts[c]), first + cuts[c], region,
                  all);
    region.box = enclose(all);
  });
  // The largest first, so that the threads finish together.
  std::ranges::stable_sort(regions_, std::greater{}, &Region::rows);
}

template <class T>
void NearbyProduct<T>::add_to_cluster(const Cluster& cluster, const Sources& sources,
                                      const Near& near, std::byte* scratch, double* sums) const {
  const simd::Routines<T>& routines = simd::routines<T>();
  const Index vectors = ceil_div(cluster.count, routines.lanes);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): filled as far as it is used
  alignas(64) std::array<double, kMostClusterRows> added;
  for (Index first = 0; first < near.count; first += Terms::kBatch) {
    std::fill_n(added.data(), vectors * routines.lanes, 0.0);
    routines.add_to_cluster(
        {cluster.box.centre.data(), cluster.panel.data(), cluster.bias.data(),
         cluster.varying.data(), cluster.sparse_rows.data(), cluster.dense_depth,
         std::ssize(cluster.varying), vectors},
        {sources.points.data(), sources.weights.data(), sources.unusual.data(), padded_width_,
         near.sources.data() + first, near.to_centre.data() + first,
         std::min(Terms::kBatch, near.count - first)},
        scratch, added.data());
    for (Index t = 0; t < cluster.count; ++t) sums[cluster.first + t] += added[t];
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
  sources.group_boxes[group] = enclose(box);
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
  team.split(clusters, cycles / kDearerToShare, 1, [&](Index begin, Index end) {
    Near near(all.count);
    Buffer<std::byte> scratch(simd::kScratchBytesPerFeature * width_);
    for (const Cluster& cluster : std::span(region.clusters).subspan(begin, end - begin)) {
      if (deadline.overdue()) return;
      computed += filter(cluster.box, near) * cluster.count;
      add_to_cluster(cluster, sources, near, scratch.data(), sums);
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
  Sources sources{take(data_.rows, members),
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
    for (const auto& [k, usual] : usual_values_) {
      *unusual = k;
      unusual += point[k] != usual ? 1 : 0;
    }
    *unusual = -1;
    const double weight = space_.weight * factors[s];
    sources.weights[s] = static_cast<T>(weight);
    sources.reach[s] =
        static_cast<T>(std::min(kLongestReach, 2 * std::log2(std::abs(weight) / negligible_term)));
  };
  team.split(count, 2 * data_.plan.cycles_per_row() + 60, kGroupSources,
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
  std::atomic<Index> computed{0};
  for (Index first = 0; first < count; first += together) {
    const Index size = std::min(together, count - first);
    const Sources sources = prepare(terms.sources.subspan(first, size),
                                    terms.coefficients.subspan(first, size), negligible_term, team);
    team.run(std::ssize(regions_), [&](Index index) {
      computed += add_to_region(regions_[index], sources, deadline, sums, team);
    });
    deadline.throw_if_overdue();
  }
  data_.counts.computed += computed;
  const auto pairs = static_cast<double>(targets_ * count);
  if (pairs > 0) share_computed_ += (static_cast<double>(computed) / pairs - share_computed_) / 2;
}

// With x and z taken about the cluster's centre and d = |x - z|, the exponent is made of terms no
// larger than (2 |x| + d)^2 / 2. Moving the rows there has shifted it by up to d times their
// rounding. The value is 2^(-d^2 / 2), so that it is below 1 / d and below 1.1 / d^2.
template <class T>
std::vector<double> NearbyProduct<T>::value_errors() const {
  constexpr double kUnit = std::numeric_limits<T>::epsilon() / 2;
  const double summing = rounding_of(static_cast<double>(width_) + 6, kUnit);
  std::vector<double> errors(targets_);
  for (const Region& region : regions_) {
    for (const Cluster& cluster : region.clusters) {
      const T* centre = cluster.box.centre.data();
      const double from_origin =
          std::sqrt(std::inner_product(centre, centre + width_, centre, 0.0));
      for (Index t = 0; t < cluster.count; ++t) {
        const double squared = cluster.bias[t] > kStrayBias / 2 ? -2.0 * cluster.bias[t] : 0;
        errors[cluster.first + t] =
            summing * (3 * squared + 1) + kUnit * (20 + 6 * (from_origin + std::sqrt(squared)));
      }
    }
    for (const Stray& stray : region.strays) {
      const double squares =
          std::inner_product(stray.point.begin(), stray.point.end(), stray.point.begin(), 0.0);
      errors[stray.position] = summing + kUnit * 20 + kUnit64 * 6 * std::sqrt(squares);
    }
  }
  for (double& error : errors) error *= std::abs(space_.weight);
  return errors;
}

// Clusters are searched in the order of their boxes' distances, until they hold the rows wanted
// several times over. A region's clusters join the queue when its own box comes up.
template <class T>
std::vector<Index> NearbyProduct<T>::nearest(Index member, Index count) const {
  const simd::Routines<T>& routines = simd::routines<T>();
  Buffer<T> point(width_);
  axes_.read(data_.rows[member], point.data());
  using Visit = std::tuple<T, T, Index, Index>;  // to the box, to its centre, region, cluster or -1
  std::priority_queue<Visit, std::vector<Visit>, std::greater<>> visits;
  const auto queue = [&](const CentredBox& box, Index region, Index cluster) {
    T to_box = 0;
    T to_centre = 0;
    for (Index k = 0; k < width_; ++k) {
      const T offset = std::abs(point[k] - box.centre[k]);
      const T outside = std::max(offset - box.half_width[k], T{0});
      to_box += outside * outside;
      to_centre += offset * offset;
    }
    visits.emplace(to_box, cluster < 0 ? 0 : to_centre, region, cluster);
  };
  for (Index region = 0; region < std::ssize(regions_); ++region)
    queue(regions_[region].box, region, -1);

  std::vector<Index> positions;
  std::vector<T> distances;
  Buffer<T> offsets(width_);
  Buffer<T> dots(simd::kRowGroup * kMostClusterRows);
  Index searched = 0;
  while (!visits.empty() && (searched < kTuned.fewest_searched_clusters ||
                             std::ssize(positions) < kTuned.searched_per_neighbour * count)) {
    const auto [to_box, to_centre, region, place] = visits.top();
    visits.pop();
    const std::vector<Cluster>& clusters = regions_[region].clusters;
    if (place < 0) {
      for (Index c = 0; c < std::ssize(clusters); ++c) queue(clusters[c].box, region, c);
      continue;
    }
    ++searched;
    const Cluster* cluster = &clusters[place];
    T* offset = offsets.data();
    for (const Index k : cluster->varying) *offset++ = point[k] - cluster->box.centre[k];
    const Index depth = std::ssize(cluster->varying);
    const Index vectors = ceil_div(cluster->count, routines.lanes);
    routines.dense_measure[0](offsets.data(), depth, cluster->panel.data(), depth,
                              {1, vectors, kMostClusterRows}, dots.data());
    for (Index t = 0; t < cluster->count; ++t) {
      positions.push_back(cluster->first + t);
      distances.push_back(to_centre - 2 * (dots[t] + cluster->bias[t]));
    }
  }
  return keep_nearest(std::move(positions), distances, count);
}

template class NearbyProduct<float>;
template class NearbyProduct<double>;

}  // namespace svmcore
