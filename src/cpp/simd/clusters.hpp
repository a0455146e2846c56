#pragma once

// Gaussians of many sources, summed on one cluster of targets. With x and z taken about the
// cluster's centre, a term is weight 2^(x.z - |x|^2 / 2 - |z|^2 / 2).

#include "simd/vector.hpp"

namespace svmcore::simd {
namespace {

// Terms are added in the working precision this many at a time, and then in float64.
constexpr Count kSummedTogether = 2 * kRowGroup;
// The sources that are prepared at once. They and one strip stay in the first-level cache.
constexpr Count kPreparedSources = 4 * kSummedTogether;

// A feature that differs from the centre, and its row in the panel.
template <class T>
struct Unusual {
  std::int32_t row;
  T offset;
};

// Sources in groups of kRowGroup. Each group is laid out [feature][source].
template <class T>
struct PreparedSources {
  T* dense;
  Unusual<T>* unusual;
  Count unusual_counts[kPreparedSources / kRowGroup];
  T bias[kPreparedSources];
  T weights[kPreparedSources];
};

// A last group is filled up with copies of a source that have no weight.
template <class T>
SVMCORE_INLINE void prepare_sources(const ClusterView<T>& cluster, const SourceView<T>& sources,
                                    Count first, Count count, PreparedSources<T>& out) {
  const Count sparse_depth = cluster.depth - cluster.dense_depth;
  for (Count group = 0; group * kRowGroup < count; ++group) {
    T* dense = out.dense + group * kRowGroup * cluster.dense_depth;
    Unusual<T>* unusual = out.unusual + group * kRowGroup * sparse_depth;
    const T* points[kRowGroup];
    Count longest = 0;
    SVMCORE_UNROLL
    for (Count r = 0; r < kRowGroup; ++r) {
      const Count place = group * kRowGroup + r;
      const Count at = first + (place < count ? place : 0);
      const Count source = sources.chosen[at];
      points[r] = sources.points + source * sources.stride;
      out.bias[place] = -sources.to_centre[at] / 2;
      out.weights[place] = place < count ? sources.weights[source] : T{0};
      if (sparse_depth == 0) continue;
      Count found = 0;
      for (const std::int32_t* k = sources.unusual + source * (sources.stride + 1); *k >= 0; ++k) {
        if (cluster.sparse_rows[*k] < 0) continue;
        if (found == longest) {
          for (Count other = 0; other < kRowGroup; ++other) unusual[found * kRowGroup + other] = {};
          ++longest;
        }
        unusual[found++ * kRowGroup + r] = {cluster.sparse_rows[*k],
                                            points[r][*k] - cluster.centre[*k]};
      }
    }
    out.unusual_counts[group] = longest;
    for (Count row = 0; row < cluster.dense_depth; ++row) {
      const Count k = cluster.columns[row];
      const T centre = cluster.centre[k];
      SVMCORE_UNROLL
      for (Count r = 0; r < kRowGroup; ++r) dense[row * kRowGroup + r] = points[r][k] - centre;
    }
  }
}

template <class T, int Vectors>
SVMCORE_INLINE void group_exponents(const ClusterView<T>& cluster,
                                    const PreparedSources<T>& sources, Count group, const T* strip,
                                    const T* bias, Vec<T> (*out)[Vectors]) {
  constexpr Count kStrip = kStripVectors * kLanes<T>;
  Vec<T> sums[kRowGroup][Vectors];
  SVMCORE_UNROLL
  for (int r = 0; r < kRowGroup; ++r) {
    SVMCORE_UNROLL
    for (int v = 0; v < Vectors; ++v)
      sums[r][v] = sources.bias[group * kRowGroup + r] + load(bias + v * kLanes<T>);
  }
  const T* dense = sources.dense + group * kRowGroup * cluster.dense_depth;
  for (Count k = 0; k < cluster.dense_depth; ++k) {
    Vec<T> columns[Vectors];
    SVMCORE_UNROLL
    for (int v = 0; v < Vectors; ++v) columns[v] = load(strip + k * kStrip + v * kLanes<T>);
    SVMCORE_UNROLL
    for (int r = 0; r < kRowGroup; ++r) {
      const Vec<T> x = splat(dense[k * kRowGroup + r]);
      SVMCORE_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] += x * columns[v];
    }
  }
  const Unusual<T>* unusual =
      sources.unusual + group * kRowGroup * (cluster.depth - cluster.dense_depth);
  for (Count left = sources.unusual_counts[group]; left > 0; --left) {
    SVMCORE_UNROLL
    for (int r = 0; r < kRowGroup; ++r, ++unusual) {
      const T* row = strip + unusual->row * kStrip;
      const Vec<T> x = splat(unusual->offset);
      SVMCORE_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] += x * load(row + v * kLanes<T>);
    }
  }
  SVMCORE_UNROLL
  for (int r = 0; r < kRowGroup; ++r) {
    SVMCORE_UNROLL
    for (int v = 0; v < Vectors; ++v) out[r][v] = sums[r][v];
  }
}

template <class T, int Vectors>
SVMCORE_INLINE void add_on_strip(const ClusterView<T>& cluster, const PreparedSources<T>& sources,
                                 Count count, const T* strip, const T* bias, double* sums) {
  constexpr int kRows = Vectors >= 4 ? 1 : 2;  // so that several powers are under way at once
  for (Count first = 0; first < count; first += kSummedTogether) {
    Vec<T> exponents[kSummedTogether][Vectors];
    Count rows = 0;
    for (; rows < kSummedTogether && first + rows < count; rows += kRowGroup) {
      group_exponents<T, Vectors>(cluster, sources, (first + rows) / kRowGroup, strip, bias,
                                  exponents + rows);
    }
    Vec<T> partial[Vectors] = {};
    for (Count r = 0; r < rows && first + r < count; r += kRows) {
      Vec<T> x[kRows * Vectors];
      SVMCORE_UNROLL
      for (int k = 0; k < kRows * Vectors; ++k) x[k] = exponents[r + k / Vectors][k % Vectors];
      exp2_in_place<T>(x);
      SVMCORE_UNROLL
      for (int k = 0; k < kRows * Vectors; ++k)
        partial[k % Vectors] += sources.weights[first + r + k / Vectors] * x[k];
    }
    SVMCORE_UNROLL
    for (int v = 0; v < Vectors; ++v) add_widened<T>(sums + v * kLanes<T>, partial[v]);
  }
}

template <class T>
void add_to_cluster(ClusterView<T> cluster, SourceView<T> sources, void* scratch, double* sums) {
  static_assert(kPreparedSources * sizeof(Unusual<T>) <= kScratchBytesPerFeature);
  PreparedSources<T> prepared;  // NOLINT(cppcoreguidelines-pro-type-member-init): written first
  prepared.dense = static_cast<T*>(scratch);
  prepared.unusual =
      reinterpret_cast<Unusual<T>*>(prepared.dense + kPreparedSources * cluster.dense_depth);
  for (Count first = 0; first < sources.count; first += kPreparedSources) {
    const Count left = sources.count - first;
    const Count count = left < kPreparedSources ? left : kPreparedSources;
    prepare_sources(cluster, sources, first, count, prepared);
    in_batches<kStripVectors>(cluster.vectors, [&](Count v, auto batch) {
      const Count in_strip = v % kStripVectors;
      const T* strip = cluster.panel + ((v - in_strip) * cluster.depth + in_strip) * kLanes<T>;
      add_on_strip<T, decltype(batch)::value>(cluster, prepared, count, strip,
                                              cluster.bias + v * kLanes<T>, sums + v * kLanes<T>);
    });
  }
}

}  // namespace
}  // namespace svmcore::simd
