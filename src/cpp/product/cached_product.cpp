#include "product/cached_product.hpp"

#include <array>

#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

constexpr Index kChunkColumns = 960;
constexpr Index kTileRowsAtOnce = 64;

// The place of each of `wanted` in `members`, both rising; fewer if one is missing.
std::vector<Index> places_in(Indices members, Indices wanted) {
  std::vector<Index> places;
  places.reserve(wanted.size());
  for (Index at = 0; at < std::ssize(members) && places.size() < wanted.size(); ++at) {
    if (members[at] == wanted[places.size()]) places.push_back(at);
  }
  return places;
}

// out[columns[k]] = value(k). Loads go before stores; simd/measures.hpp says why.
template <class T, class Value>
void copy_scattered(Value value, Indices columns, T* out) {
  constexpr Index kAtOnce = 8;
  Index k = 0;
  for (; k + kAtOnce <= std::ssize(columns); k += kAtOnce) {
    std::array<T, kAtOnce> values;
    std::array<Index, kAtOnce> at;
    for (Index j = 0; j < kAtOnce; ++j) {
      values[j] = value(k + j);
      at[j] = columns[k + j];
    }
    for (Index j = 0; j < kAtOnce; ++j) out[at[j]] = values[j];
  }
  for (; k < std::ssize(columns); ++k) out[columns[k]] = value(k);
}

std::vector<Index> missing_from(const RowCache::Lease& lease, Index count) {
  std::vector<Index> missing;
  for (Index s = 0; s < count; ++s) {
    if (!lease.found(s)) missing.push_back(s);
  }
  return missing;
}

}  // namespace

SharedRows::SharedRows(const TrainingRows& data, std::vector<Index> class_starts, Index cache_bytes)
    : data_(data),
      class_starts_(std::move(class_starts)),
      classes_(class_starts_.size() - 1),
      cache_(cache_bytes) {}

Index SharedRows::class_of(Index member) const {
  return std::ranges::upper_bound(class_starts_, member) - class_starts_.begin() - 1;
}

template <class T>
std::shared_ptr<const Segment<T>> SharedRows::new_segment(std::vector<Index> members, Team& team) {
  Targets<T> targets(data_, members, team);
  return std::make_shared<const Segment<T>>(
      Segment<T>{next_series_++, std::move(members), std::move(targets)});
}

template <class T>
std::shared_ptr<const Segment<T>> SharedRows::class_segment(Index index, Team& team) {
  const std::scoped_lock lock(classes_[index].mutex);
  auto& segment = std::get<std::shared_ptr<const Segment<T>>>(classes_[index].made);
  if (!segment) {
    segment = new_segment<T>(index_range(class_starts_[index], class_starts_[index + 1]), team);
  }
  return segment;
}

template <class T>
Index CachedProduct<T>::covered() const {
  Index columns = 0;
  for (const Part& part : parts_) columns += part.segment->targets.size();
  return columns;
}

template <class T>
void CachedProduct<T>::set_targets(Indices members, Team& team) {
  targets_.assign(members.begin(), members.end());
  if (narrowed_) {
    parts_[0].places = places_in(parts_[0].segment->members, members);
    if (parts_[0].places.size() == members.size()) return;
  }
  narrowed_ = false;
  parts_.clear();
  for (Index first = 0; first < std::ssize(members);) {
    auto segment = shared_.class_segment<T>(shared_.class_of(members[first]), team);
    std::vector<Index> places = places_in(segment->members, members.subspan(first));
    const Index count = std::ssize(places);
    parts_.push_back({std::move(segment), first, std::move(places)});
    first += count;
  }
}

// Whole rows are worth their cost while the cache can keep them. Once it cannot, rows over the
// targets alone are cheaper to make, and more of them fit.
template <class T>
void CachedProduct<T>::narrow_if_cache_is_full(Team& team) {
  if (!shared_.cache().crowded() || 2 * std::ssize(targets_) >= covered()) return;
  parts_.clear();
  parts_.push_back(
      {shared_.new_segment<T>(targets_, team), 0, index_range(0, std::ssize(targets_))});
  narrowed_ = true;
}

template <class T>
void CachedProduct<T>::with_rows(const Segment<T>& segment, Indices sources, Team& team,
                                 const UseRows& use) {
  const Index count = std::ssize(sources);
  const Index length = segment.targets.size();
  const Index row_bytes = round_up(length, simd::kPadding) * Index{sizeof(T)};
  RowCache::Lease lease =
      shared_.cache().lease(segment.series, sources, once_ && narrowed_ ? 0 : row_bytes);
  const std::vector<Index> missing = missing_from(lease, count);
  const Panels<T> panels = segment.targets.sources(take(sources, missing), team);
  const Index uncached = std::ranges::count_if(missing, [&](Index s) { return !lease.row(s); });

  const auto reading =
      static_cast<Index>(static_cast<double>(count) / data_.plan.cycles_per_value());
  segment.targets.split(panels.size() + reading + 1, team, [&](Index begin, Index end) {
    const Index chunk =
        uncached > 0 ? round_up(kChunkColumns, segment.targets.grain()) : end - begin;
    Buffer<T> spare(uncached * chunk);
    std::vector<T*> rows(count);
    for (Index first = begin; first < end; first += chunk) {
      const Index last = std::min(end, first + chunk);
      for (Index s = 0, unplaced = 0; s < count; ++s) {
        T* stored = reinterpret_cast<T*>(lease.row(s));
        rows[s] = stored != nullptr ? stored + first : spare.data() + chunk * unplaced++;
      }
      const std::vector<T*> to_fill = take(rows, missing);
      segment.targets.write_rows(panels, first, last, to_fill.data(), team);
      for (T* row : to_fill) {
        std::fill(row + (last - first), row + round_up(last - first, simd::kPadding), T{0});
      }
      use(first, last, rows.data());
    }
  });
  lease.publish();
  data_.counts.computed += panels.size() * length;
  data_.counts.reused += (count - panels.size()) * length;
}

template <class T>
void CachedProduct<T>::add_part(const Part& part, Indices sources, Doubles coefficients,
                                double* sums, Team& team) {
  const simd::Routines<T>& routines = simd::routines<T>();
  const Index count = std::ssize(sources);
  with_rows(*part.segment, sources, team, [&](Index begin, Index end, const T* const* rows) {
    const auto from = std::ranges::lower_bound(part.places, begin);
    const Indices places(from, std::lower_bound(from, part.places.end(), end));
    double* out = sums + part.first_target + (from - part.places.begin());
    const Index padded = round_up(end - begin, simd::kPadding);
    Buffer<double> totals(padded, 0.0);
    routines.combine_rows(rows, coefficients.data(), count, padded / routines.lanes, totals.data());
    for (const Index place : places) *out++ += totals[place - begin];
  });
}

template <class T>
void CachedProduct<T>::add(const Terms& terms, double* sums, Team& team) {
  terms.for_each_batch([&](Indices batch, Doubles factors) {
    narrow_if_cache_is_full(team);
    for (const Part& part : parts_) add_part(part, batch, factors, sums, team);
  });
}

template <class T>
void CachedProduct<T>::fill_tile(Indices members, Tile& tile, Team& team) {
  const Index size = std::ssize(members);
  T* values = tile.reshape<T>(size);
  for (const Part& part : parts_) {
    const Segment<T>& segment = *part.segment;
    std::vector<Index> columns;  // of the tile
    std::vector<Index> places;   // in the segment
    for (Index c = 0; c < size; ++c) {
      const auto found = std::ranges::lower_bound(segment.members, members[c]);
      if (found == segment.members.end() || *found != members[c]) continue;
      columns.push_back(c);
      places.push_back(found - segment.members.begin());
    }
    const Index count = std::ssize(columns);
    if (count == 0) continue;
    const RowCache::Lease lease = shared_.cache().lease(segment.series, members, 0);
    team.split(size, 8.0 * static_cast<double>(count), 1, [&](Index begin, Index end) {
      for (Index s = begin; s < end; ++s) {
        if (!lease.found(s)) continue;
        const T* row = reinterpret_cast<const T*>(lease.row(s));
        copy_scattered([&](Index k) { return row[places[k]]; }, columns, values + s * tile.stride);
      }
    });

    const std::vector<Index> missing = missing_from(lease, size);
    data_.counts.computed += std::ssize(missing) * count;
    data_.counts.reused += (size - std::ssize(missing)) * count;
    if (missing.empty()) continue;
    const Targets<T> targets(data_, take(members, columns), team);
    const double cycles = Gram<T>(data_.plan).cycles_for(count);
    const Index grain = data_.plan.uses(Measure::Kind::callback) ? size : kTileRowsAtOnce;
    team.split(std::ssize(missing), cycles, grain, [&](Index begin, Index end) {
      const Indices lines = Indices(missing).subspan(begin, end - begin);
      Buffer<T> block(std::ssize(lines) * count);
      std::vector<T*> rows(lines.size());
      for (Index s = 0; s < std::ssize(lines); ++s) rows[s] = block.data() + s * count;
      Team alone(1);
      targets.write_rows(targets.sources(take(members, lines), alone), 0, count, rows.data(), team);
      for (Index s = 0; s < std::ssize(lines); ++s) {
        copy_scattered([row = rows[s]](Index k) { return row[k]; }, columns,
                       values + lines[s] * tile.stride);
      }
    });
  }
}

template class CachedProduct<float>;
template class CachedProduct<double>;

}  // namespace svmcore
