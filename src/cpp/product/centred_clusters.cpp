#include "product/centred_clusters.hpp"

#include <cmath>
#include <queue>

#include "product/keep_nearest.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

constexpr const NearbyTuning& kTuned = kTuning.nearby;
constexpr double kStrayBias = -1e30;

}  // namespace

template <class T>
CentredClusters<T>::CentredClusters(const TrainingRows& data, const GaussianSpace& space,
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
void CentredClusters<T>::choose_features(Cluster& cluster, const Box& box) const {
  const Doubles low = box.low;
  const Doubles high = box.high;
  UsualValues sparse = usual_values_;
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
auto CentredClusters<T>::enclose(const Box& box) const -> CentredBox {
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
std::vector<bool> CentredClusters<T>::find_strays(const Buffer<double>& points, Index count,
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
void CentredClusters<T>::add_cluster(Indices rows, Index first, Region& region, Box& all) const {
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
void CentredClusters<T>::set(Indices members, Team& team) {
  size_ = std::ssize(members);
  const Index cluster_rows =
      std::clamp(size_ / kTuned.clusters_wanted, kTuned.cluster_rows,
                 space_.far_share < kTuned.little_to_skip ? kMostClusterRows : kTuned.cluster_rows);
  const auto make_region = [&](std::span<const ClusterRows> clusters) {
    Region region;
    Box all(width_);
    for (const auto& [first, rows] : clusters) add_cluster(rows, first, region, all);
    region.box = enclose(all);
    return region;
  };
  cut_regions(data_, tree_, members, cluster_rows, regions_, team, make_region);
  // The largest first, so that the threads finish together.
  std::ranges::stable_sort(regions_, std::greater{}, &Region::rows);
}

// With x and z taken about the cluster's centre and d = |x - z|, the exponent is made of terms no
// larger than (2 |x| + d)^2 / 2. Moving the rows there has shifted it by up to d times their
// rounding. The value is 2^(-d^2 / 2), so that it is below 1 / d and below 1.1 / d^2.
template <class T>
std::vector<double> CentredClusters<T>::value_errors() const {
  constexpr double kUnit = std::numeric_limits<T>::epsilon() / 2;
  const double summing = rounding_of(static_cast<double>(width_) + 6, kUnit);
  std::vector<double> errors(size_);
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

// A region's clusters join the queue when its own box comes up.
template <class T>
std::vector<Index> CentredClusters<T>::nearest(Index member, Index count) const {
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
  while (!visits.empty() && !searched_enough(searched, std::ssize(positions), count)) {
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

template class CentredClusters<float>;
template class CentredClusters<double>;

}  // namespace svmcore
