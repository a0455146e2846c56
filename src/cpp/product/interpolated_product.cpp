#include "product/interpolated_product.hpp"

#include <cmath>
#include <cstring>
#include <numeric>
#include <queue>

#include "base/tuning.hpp"
#include "product/keep_nearest.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

constexpr const InterpolationTuning& kTuned = kTuning.interpolation;

using simd::kFewFeatures;

// A point in vectors of the width that every processor has.
template <class T>
struct Pack {
  typedef T Part __attribute__((vector_size(16)));  // NOLINT(modernize-use-using): GCC needs this
  Part parts[kFewFeatures * sizeof(T) / 16];        // NOLINT(*-avoid-c-arrays)
};

template <class T>
Pack<T> pack(const T* coordinates) {
  Pack<T> packed{};
  std::memcpy(&packed, coordinates, sizeof packed);
  return packed;
}

// From a point to the box between `low` and `high`.
template <class T>
T squared_distance(const Pack<T>& point, const Pack<T>& low, const Pack<T>& high) {
  typename Pack<T>::Part squares{};
  for (std::size_t k = 0; k < std::size(point.parts); ++k) {
    const auto raised = point.parts[k] > low.parts[k] ? point.parts[k] : low.parts[k];
    const auto outside = point.parts[k] - (raised < high.parts[k] ? raised : high.parts[k]);
    squares = k == 0 ? outside * outside : squares + outside * outside;
  }
  if constexpr (sizeof(T) == 4) squares += __builtin_shufflevector(squares, squares, 2, 3, 0, 1);
  return squares[0] + squares[1];
}

// Leaves room to read a whole vector from any of `count` points.
Index stride_for(Index count) { return round_up(count, simd::kPadding) + simd::kPadding; }

}  // namespace

// Some of the sources of one `add`, and where their terms go.
template <class T>
struct InterpolatedProduct<T>::Batch {
  Buffer<T> points;  // each padded to kFewFeatures
  Buffer<T> weights;
  Buffer<T> reach;       // the squared distance beyond which a source's term is negligible
  double allowed_error;  // of a sum on a grid
  Deadline deadline;
  double* sums;
  Team& team;

  simd::WeightedPoints<T> only(Chosen chosen) const {
    return {points.data(), kFewFeatures, weights.data(), chosen.data(), std::ssize(chosen)};
  }

  // Writes the candidates that matter anywhere in the box, and returns their number.
  Index within_reach(const Box& box, Chosen candidates, std::int32_t* kept) const {
    const Pack<T> low = pack(box.low.data());
    const Pack<T> high = pack(box.high.data());
    Index count = 0;
    for (const std::int32_t source : candidates) {
      kept[count] = source;
      const Pack<T> point = pack(points.data() + source * kFewFeatures);
      count += squared_distance<T>(point, low, high) < reach[source] ? 1 : 0;
    }
    return count;
  }
};

template <class T>
InterpolatedProduct<T>::InterpolatedProduct(const TrainingRows& data, const GaussianSpace& space,
                                            const LocalityTree& tree)
    : data_(data),
      tree_(tree),
      axes_(space.finer_axes),
      features_(axes_.size()),
      weight_(space.weight) {}

template <class T>
Buffer<T> InterpolatedProduct<T>::coordinates_of(Indices members, Team& team) const {
  const Index stride = stride_for(std::ssize(members));
  Buffer<T> coordinates(features_ * stride, T{0});
  team.split(std::ssize(members), data_.plan.cycles_per_row(), simd::kPadding,
             [&](Index begin, Index end) {
               const std::vector<Index> rows =
                   take(data_.rows, members.subspan(begin, end - begin));
               for (Index r = 0; r < end - begin; ++r) {
                 axes_.prefetch_ahead(rows, r);
                 Point point{};
                 axes_.read(rows[r], point.data());
                 for (Index k = 0; k < features_; ++k)
                   coordinates[k * stride + begin + r] = point[k];
               }
             });
  return coordinates;
}

template <class T>
simd::Coordinates<T> InterpolatedProduct<T>::targets_in(Index first, Index count) const {
  return {coordinates_.data() + first, stride_for(targets_), features_, count};
}

template <class T>
std::optional<ChebyshevGrid<T>> InterpolatedProduct<T>::grid_of(const Box& box) const {
  return ChebyshevGrid<T>::covering(std::span(box.centre).first(features_), box.half_width);
}

// Appends the box of these targets and all boxes within it. Returns the least that they can cost.
template <class T>
auto InterpolatedProduct<T>::add_boxes(const std::vector<std::uint8_t>& partings, Index begin,
                                       Index end) -> Costs {
  const Index index = std::ssize(boxes_);
  boxes_.emplace_back();
  Box box{.first = begin, .count = end - begin};
  const auto targets = static_cast<double>(box.count);
  Costs costs{};
  if (box.count <= kTuned.leaf_rows) {
    const simd::Coordinates<T> own = targets_in(begin, box.count);
    for (Index k = 0; k < features_; ++k) {
      const T* values = own.values + k * own.stride;
      box.low[k] =
          std::reduce(values, values + box.count, *values, [](T a, T b) { return std::min(a, b); });
      box.high[k] =
          std::reduce(values, values + box.count, *values, [](T a, T b) { return std::max(a, b); });
    }
    for (int c = 0; c < kSourceCounts; ++c) costs[c] = targets * (1 << c);
  } else {
    const Index middle = LocalityTree::middle(partings, begin, end);
    const Costs first = add_boxes(partings, begin, middle);
    box.second_half = std::ssize(boxes_);
    const Costs second = add_boxes(partings, middle, end);
    for (Index k = 0; k < features_; ++k) {
      box.low[k] = std::min(boxes_[index + 1].low[k], boxes_[box.second_half].low[k]);
      box.high[k] = std::max(boxes_[index + 1].high[k], boxes_[box.second_half].high[k]);
    }
    for (int c = 0; c < kSourceCounts; ++c)
      costs[c] = first[c] + second[c] + 2 * kTuned.reach_test * (1 << c);
  }
  for (Index k = 0; k < features_; ++k) {
    box.centre[k] = (box.low[k] + box.high[k]) / 2;
    box.half_width[k] = std::max(box.high[k] - box.centre[k], box.centre[k] - box.low[k]);
  }
  if (const auto grid = grid_of(box)) {
    for (int c = 0; c < kSourceCounts; ++c) {
      const double cost = grid->cost(1 << c, targets);
      if (cost < costs[c]) box.grid_pays |= 1U << c;
      costs[c] = std::min(costs[c], cost);
    }
  }
  boxes_[index] = box;
  return costs;
}

template <class T>
void InterpolatedProduct<T>::set_targets(Indices members, Team& team) {
  targets_ = std::ssize(members);
  coordinates_ = coordinates_of(members, team);
  boxes_.clear();
  if (targets_ > 0) add_boxes(tree_.partings(tree_.ranks_of(members)), 0, targets_);
}

// Does nothing if the grid's error would be too large.
template <class T>
std::optional<double> InterpolatedProduct<T>::add_by_grid(Box& box, const Batch& batch,
                                                          Chosen near) const {
  const std::optional<ChebyshevGrid<T>> grid = grid_of(box);
  double mass = 0;
  for (const std::int32_t source : near) mass += std::abs(batch.weights[source]);
  if (!grid || grid->error() * mass > batch.allowed_error) return std::nullopt;
  box.grid_error += grid->error() * mass;

  const simd::Routines<T>& routines = simd::routines<T>();
  const Index line = std::min(simd::kGridSourceVectors * routines.lanes,
                              round_up(std::ssize(near), routines.lanes));
  std::vector<double> on_grid(grid->nodes(), 0.0);
  routines.add_gaussians_on_grid(batch.only(near), grid->axes(),
                                 Buffer<T>(grid->lines() * line).data(), on_grid.data());
  const std::vector<T> values(on_grid.begin(), on_grid.end());
  const Index block = simd::kGridTargetVectors * routines.lanes;
  const auto cycles = static_cast<double>(ceil_div(grid->nodes(), routines.lanes));
  batch.team.split(box.count, cycles, block, [&](Index begin, Index end) {
    routines.add_interpolated(
        grid->axes(), values.data(), targets_in(box.first + begin, end - begin),
        Buffer<T>(grid->lines() * block).data(), batch.sums + box.first + begin);
  });
  return grid->cost(static_cast<double>(near.size()), static_cast<double>(box.count));
}

template <class T>
double InterpolatedProduct<T>::add_to_box(Index index, const Batch& batch, Chosen candidates) {
  const simd::Routines<T>& routines = simd::routines<T>();
  Box& box = boxes_[index];
  Buffer<std::int32_t> kept(std::ssize(candidates));
  const Index count = batch.within_reach(box, candidates, kept.data());
  if (count == 0) return 0;
  const Chosen near(kept.data(), count);

  const auto nearest_power = std::bit_floor(static_cast<std::uint32_t>(count + count * 2 / 5));
  if ((box.grid_pays & nearest_power) != 0) {
    if (const auto work = add_by_grid(box, batch, near)) return *work;
  }
  const auto pairs = static_cast<double>(count * box.count);
  if (box.second_half == 0) {
    routines.add_gaussians(batch.only(near), targets_in(box.first, box.count),
                           batch.sums + box.first);
    return pairs;
  }
  std::array halves{index + 1, box.second_half};
  if (pairs < kTuned.pairs_to_share)
    return add_to_box(halves[0], batch, near) + add_to_box(halves[1], batch, near);
  if (batch.deadline.overdue()) return 0;
  std::array<double, 2> work{};
  batch.team.run(2, [&](Index half) { work[half] = add_to_box(halves[half], batch, near); });
  return work[0] + work[1];
}

template <class T>
void InterpolatedProduct<T>::add(const Terms& terms, double* sums, Team& team) {
  const Index sources = std::ssize(terms.sources);
  if (sources == 0 || targets_ == 0) return;
  const double negligible_term = terms.negligible / static_cast<double>(sources);
  for (Box& box : boxes_) box.grid_error = 0;
  mass_ = 0;
  double work = 0;
  for (Index first = 0; first < sources; first += ChebyshevGrid<T>::kMostSources) {
    const Index count = std::min(ChebyshevGrid<T>::kMostSources, sources - first);
    Batch batch{.points = Buffer<T>(count * kFewFeatures, T{0}),
                .weights = Buffer<T>(count),
                .reach = Buffer<T>(count),
                // Bounds in float32 are too wide to prove a row in any case.
                .allowed_error = sizeof(T) == 4 ? kInfinity
                                                : kTuned.error_per_negligible * negligible_term *
                                                      static_cast<double>(count),
                .deadline = sources > Terms::kBatch ? terms.deadline : Deadline{},
                .sums = sums,
                .team = team};
    const std::vector<Index> rows = take(data_.rows, terms.sources.subspan(first, count));
    for (Index s = 0; s < count; ++s) {
      axes_.prefetch_ahead(rows, s);
      axes_.read(rows[s], batch.points.data() + s * kFewFeatures);
      const double coefficient = weight_ * terms.coefficients[first + s];
      batch.weights[s] = static_cast<T>(coefficient);
      batch.reach[s] = static_cast<T>(std::log2(std::abs(coefficient) / negligible_term));
      mass_ += std::abs(coefficient);
    }
    std::vector<std::int32_t> all(count);
    std::iota(all.begin(), all.end(), 0);
    work += add_to_box(0, batch, all);
    batch.deadline.throw_if_overdue();
  }
  data_.counts.computed += static_cast<Index>(work);
  const double share = std::min(work / static_cast<double>(targets_ * sources), 1.0);
  relative_cost_ += (share - relative_cost_) / 2;
}

template <class T>
void InterpolatedProduct<T>::fill_tile(Indices members, Tile& tile, Team& team) {
  const Index size = std::ssize(members);
  const Buffer<T> coordinates = coordinates_of(members, team);
  T* values = tile.reshape<T>(size);
  team.split(size, static_cast<double>(size), 1, [&](Index begin, Index end) {
    for (Index r = begin; r < end; ++r) {
      T* row = values + r * tile.stride;
      simd::routines<T>().gaussian_row({coordinates.data(), stride_for(size), features_, size}, r,
                                       row);
      for (Index c = 0; weight_ != 1 && c < size; ++c) row[c] *= static_cast<T>(weight_);
      std::fill(row + size, row + tile.stride, T{0});
    }
  });
  data_.counts.computed += size * size;
}

// Centring and scaling move a point x by up to two roundings of |x|. So they move a source that
// matters, and the Gaussian's slope is below 3/4.
template <class T>
std::vector<double> InterpolatedProduct<T>::value_errors() const {
  constexpr double kUnit = std::numeric_limits<T>::epsilon() / 2;
  const simd::Coordinates<T> all = targets_in(0, targets_);
  std::vector<double> errors(targets_);
  for (Index t = 0; t < targets_; ++t) {
    double squares = 0;
    for (Index k = 0; k < features_; ++k)
      squares += std::pow(double{all.values[k * all.stride + t]}, 2);
    errors[t] = kUnit * (28 + 4 * std::sqrt(squares));
  }
  for (const Box& box : boxes_) {
    if (box.grid_error == 0) continue;
    for (double& error : std::span(errors).subspan(box.first, box.count))
      error += box.grid_error / mass_;
  }
  for (double& error : errors) error *= std::abs(weight_);
  return errors;
}

// Leaves are searched in the order of their distances, until they hold twice the rows wanted.
template <class T>
std::vector<Index> InterpolatedProduct<T>::nearest(Index member, Index count) const {
  Point point{};
  axes_.read(data_.rows[member], point.data());
  using Ranked = std::pair<T, Index>;  // a squared distance, and whose it is
  std::priority_queue<Ranked, std::vector<Ranked>, std::greater<>> waiting;
  const auto enqueue = [&](Index index) {
    const Box& box = boxes_[index];
    waiting.emplace(
        squared_distance(pack(point.data()), pack(box.low.data()), pack(box.high.data())), index);
  };
  const simd::Coordinates<T> all = targets_in(0, targets_);
  std::vector<Index> positions;
  std::vector<T> distances;
  if (targets_ > 0) enqueue(0);
  while (!waiting.empty() && std::ssize(positions) < 2 * count) {
    const Index index = waiting.top().second;
    const Box& box = boxes_[index];
    waiting.pop();
    if (box.second_half != 0) {
      enqueue(index + 1);
      enqueue(box.second_half);
      continue;
    }
    for (Index t = box.first; t < box.first + box.count; ++t) {
      T squares = 0;
      for (Index k = 0; k < features_; ++k) {
        const T difference = point[k] - all.values[k * all.stride + t];
        squares += difference * difference;
      }
      positions.push_back(t);
      distances.push_back(squares);
    }
  }
  return keep_nearest(std::move(positions), distances, count);
}

template class InterpolatedProduct<float>;
template class InterpolatedProduct<double>;

}  // namespace svmcore
