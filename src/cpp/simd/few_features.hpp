#pragma once

// The Gaussian 2^(-|x - z|^2) between points with few features: pair by pair from the differences,
// and through its values on a grid.

#include "simd/blocks.hpp"

namespace svmcore::simd {
namespace {

// Terms are added in the working precision this many at a time, and then in float64.
constexpr Count kNarrowTerms = 16;

template <class T>
SVMCORE_INLINE Count vectors_for(Count count) {
  return (count + kLanes<T> - 1) / kLanes<T>;
}

SVMCORE_INLINE Count smaller(Count a, Count b) { return a < b ? a : b; }

template <int Most = kFewFeatures, class Body>
SVMCORE_INLINE void with_constant(Count value, Body body) {
  if (value == Most) return body(Constant<Most>{});
  if constexpr (Most > 1) with_constant<Most - 1>(value, body);
}

// The Gaussians between one point and N vectors of points, whose features are `stride` apart.
template <int Features, class T, int N>
SVMCORE_INLINE void gaussians(const T* point, const T* others, Count stride, Vec<T> (&out)[N]) {
  SVMCORE_UNROLL
  for (int v = 0; v < N; ++v) {
    out[v] = Vec<T>{};
    SVMCORE_UNROLL
    for (int k = 0; k < Features; ++k) {
      const Vec<T> difference = splat(point[k]) - load(others + k * stride + v * kLanes<T>);
      out[v] -= difference * difference;
    }
  }
  exp2_in_place<T>(out);
}

template <class T>
void gaussian_row(Coordinates<T> points, Count row, T* out) {
  T point[kFewFeatures];
  for (Count k = 0; k < points.features; ++k) point[k] = points.values[k * points.stride + row];
  with_constant(points.features, [&](auto features) {
    in_batches<kExpBatch>(vectors_for<T>(points.count), [&](Count first, auto batch) {
      constexpr int kCount = decltype(batch)::value;
      Vec<T> x[kCount];
      gaussians<decltype(features)::value>(point, points.values + first * kLanes<T>, points.stride,
                                           x);
      SVMCORE_UNROLL
      for (int v = 0; v < kCount; ++v) store(out + (first + v) * kLanes<T>, x[v]);
    });
  });
}

// For N vectors of targets, of which the first `count` lanes are wanted.
template <int Features, int N, class T>
void add_gaussians_to(WeightedPoints<T> sources, const T* targets, Count stride, Count count,
                      double* sums) {
  double wide[N * kLanes<T>] = {};
  for (Count first = 0; first < sources.count; first += kNarrowTerms) {
    Vec<T> partial[N] = {};
    for (Count s = first; s < smaller(first + kNarrowTerms, sources.count); ++s) {
      const Count source = sources.chosen[s];
      Vec<T> x[N];
      gaussians<Features>(sources.points + source * sources.stride, targets, stride, x);
      SVMCORE_UNROLL
      for (int v = 0; v < N; ++v) partial[v] += sources.weights[source] * x[v];
    }
    SVMCORE_UNROLL
    for (int v = 0; v < N; ++v) add_widened<T>(wide + v * kLanes<T>, partial[v]);
  }
  for (Count t = 0; t < smaller(count, N * kLanes<T>); ++t) sums[t] += wide[t];
}

template <class T>
void add_gaussians(WeightedPoints<T> sources, Coordinates<T> targets, double* sums) {
  with_constant(targets.features, [&](auto features) {
    in_batches<kExpBatch>(vectors_for<T>(targets.count), [&](Count v, auto batch) {
      const Count first = v * kLanes<T>;
      add_gaussians_to<decltype(features)::value, decltype(batch)::value>(
          sources, targets.values + first, targets.stride, targets.count - first, sums + first);
    });
  });
}

// A function on a grid that is a product of one factor for each axis. Seen as a matrix, the grid
// has the nodes of its first axes down and those of the others across, and the function is
// left[row] right[column]. Each factor is a line of `width` elements, one for each of many points.
template <class T>
struct Factors {
  Factors(const Grid<T>& grid, Count line_width, T* scratch) : width(line_width) {
    const auto claim = [&](Count lines) { return (scratch += lines * width) - lines * width; };
    for (Count k = 0; k < grid.features; ++k) {
      of_axis[k] = claim(grid.axes[k].order);
      (k < grid.features / 2 ? rows : columns) *= grid.axes[k].order;
    }
    left = grid.features == 2 || grid.features == 3 ? of_axis[0] : claim(rows);
    right = grid.features <= 2 ? of_axis[grid.features - 1] : claim(columns);
  }

  // Makes `left` and `right` from the factors of the axes.
  SVMCORE_INLINE void combine(const Grid<T>& grid, Count vectors) const {
    if (grid.features == 1) {
      for (Count v = 0; v < vectors; ++v) store(left + v * kLanes<T>, splat(T{1}));
    }
    if (grid.features == 4) multiply_out(grid, 0, vectors, left);
    if (grid.features >= 3) multiply_out(grid, grid.features - 2, vectors, right);
  }

  SVMCORE_INLINE void multiply_out(const Grid<T>& grid, Count axis, Count vectors, T* out) const {
    const Count inner = grid.axes[axis + 1].order;
    const Count step = width;
    for (Count i = 0; i < grid.axes[axis].order; ++i, out += inner * step) {
      const T* slow = of_axis[axis] + i * step;
      const T* fast = of_axis[axis + 1];
      in_batches<4>(vectors, [&](Count first, auto batch) __attribute__((always_inline)) {
        constexpr int kCount = decltype(batch)::value;
        Vec<T> factor[kCount];
        SVMCORE_UNROLL
        for (int v = 0; v < kCount; ++v) factor[v] = load(slow + (first + v) * kLanes<T>);
        for (Count j = 0, at = first * kLanes<T>; j < inner; ++j, at += step) {
          SVMCORE_UNROLL
          for (int v = 0; v < kCount; ++v)
            store(out + at + v * kLanes<T>, factor[v] * load(fast + at + v * kLanes<T>));
        }
      });
    }
  }

  Count width;
  Count rows = 1;
  Count columns = 1;
  T* of_axis[kFewFeatures] = {};
  T* left = nullptr;
  T* right = nullptr;
};

// out[i][s] = scales[s] 2^(-(offsets[s] - node i)^2).
template <class T>
void gaussians_on_axis(Axis<T> axis, const T* offsets, const T* scales, Shape shape, T* out) {
  // Less than a rounding error, and yet the product of four such factors is far from subnormal.
  constexpr T kLowest = sizeof(T) == 4 ? -24 : -60;
  for_each_exp2(shape, out, [=](Count i, Count s, Count) {
    const Vec<T> difference = load(offsets + s) - axis.half_width * axis.nodes[i];
    return max(-difference * difference, splat(kLowest));
  });
  if (scales == nullptr) return;
  for_each_vector(shape, out,
                  [=](Count, Count s, Count at) { return load(out + at) * load(scales + s); });
}

// sums[r][c] += left[r] . right[c], for a block of lines.
template <int Rows, int Columns, class T>
SVMCORE_INLINE void add_dots(const T* left, const T* right, Count vectors, double* sums,
                             Count stride) {
  const Count width = vectors * kLanes<T>;
  Vec<T> dots[Rows][Columns] = {};
  for (Count s = 0; s < width; s += kLanes<T>) {
    SVMCORE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      SVMCORE_UNROLL
      for (int c = 0; c < Columns; ++c)
        dots[r][c] += load(left + r * width + s) * load(right + c * width + s);
    }
  }
  SVMCORE_UNROLL
  for (int r = 0; r < Rows; ++r) {
    SVMCORE_UNROLL
    for (int c = 0; c < Columns; ++c) sums[r * stride + c] += lane_sum<T>(dots[r][c]);
  }
}

template <class T>
void add_gaussians_on_grid(WeightedPoints<T> sources, const Grid<T>& grid, T* scratch,
                           double* sums) {
  constexpr Count kBlock = kGridSourceVectors * kLanes<T>;
  for (Count first = 0; first < sources.count; first += kBlock) {
    const Count count = smaller(kBlock, sources.count - first);
    const Count vectors = vectors_for<T>(count);
    const Factors<T> factors(grid, vectors * kLanes<T>, scratch);
    const std::int32_t* chosen = sources.chosen + first;
    T weights[kBlock];
    T offsets[kBlock];
    for (Count s = 0; s < count; ++s) weights[s] = sources.weights[chosen[s]];
    for (Count s = count; s < factors.width; ++s) weights[s] = offsets[s] = 0;
    for (Count k = 0; k < grid.features; ++k) {
      const Axis<T> axis = grid.axes[k];
      for (Count s = 0; s < count; ++s)
        offsets[s] = sources.points[chosen[s] * sources.stride + k] - axis.centre;
      gaussians_on_axis<T>(axis, offsets, k == 0 ? weights : nullptr,
                           {axis.order, vectors, factors.width}, factors.of_axis[k]);
    }
    factors.combine(grid, vectors);
    in_batches<4>(factors.columns, [&](Count c, auto columns) {
      in_batches<2>(factors.rows, [&](Count r, auto rows) {
        add_dots<decltype(rows)::value, decltype(columns)::value>(
            factors.left + r * factors.width, factors.right + c * factors.width, vectors,
            sums + r * factors.columns + c, factors.columns);
      });
    });
  }
}

// out[i] = weights[i] times the product of x - nodes[j] over all j but i: Lagrange's basis, from
// the products before and after i, with no division.
template <int N, class T>
SVMCORE_INLINE void lagrange_basis(Axis<T> axis, const T* coordinates, T* out) {
  const T reciprocal = axis.order > 1 ? 1 / axis.half_width : 0;
  Vec<T> x[N];
  Vec<T> product[N];
  SVMCORE_UNROLL
  for (int v = 0; v < N; ++v) {
    x[v] = (load(coordinates + v * kLanes<T>) - axis.centre) * reciprocal;
    x[v] = min(max(x[v], splat(T{-1})), splat(T{1}));
    product[v] = splat(T{1});
  }
  for (Count i = 0; i < axis.order; ++i) {
    const T node = axis.nodes[i];
    const T weight = axis.weights[i];
    SVMCORE_UNROLL
    for (int v = 0; v < N; ++v) {
      store(out + (i * N + v) * kLanes<T>, weight * product[v]);
      product[v] *= x[v] - node;
    }
  }
  SVMCORE_UNROLL
  for (int v = 0; v < N; ++v) product[v] = splat(T{1});
  for (Count i = axis.order - 1; i >= 0; --i) {
    const T node = axis.nodes[i];
    SVMCORE_UNROLL
    for (int v = 0; v < N; ++v) {
      T* line = out + (i * N + v) * kLanes<T>;
      store(line, load(line) * product[v]);
      product[v] *= x[v] - node;
    }
  }
}

// total += left[r] (values[r] . right), for some rows of the grid and N vectors of targets.
template <int Rows, class T, int N>
SVMCORE_INLINE void add_rows(const T* values, Count columns, const T* left, const T* right,
                             Vec<T> (&total)[N]) {
  Vec<T> dots[Rows][N] = {};
  for (Count c = 0; c < columns; ++c) {
    SVMCORE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      SVMCORE_UNROLL
      for (int v = 0; v < N; ++v)
        dots[r][v] += values[r * columns + c] * load(right + (c * N + v) * kLanes<T>);
    }
  }
  SVMCORE_UNROLL
  for (int r = 0; r < Rows; ++r) {
    SVMCORE_UNROLL
    for (int v = 0; v < N; ++v) total[v] += dots[r][v] * load(left + (r * N + v) * kLanes<T>);
  }
}

template <class T>
void add_interpolated(const Grid<T>& grid, const T* values, Coordinates<T> targets, T* scratch,
                      double* sums) {
  in_batches<kGridTargetVectors>(vectors_for<T>(targets.count), [&](Count vector, auto batch) {
    constexpr int kCount = decltype(batch)::value;
    const Count first = vector * kLanes<T>;
    const Factors<T> factors(grid, kCount * kLanes<T>, scratch);
    for (Count k = 0; k < grid.features; ++k) {
      lagrange_basis<kCount>(grid.axes[k], targets.values + k * targets.stride + first,
                             factors.of_axis[k]);
    }
    factors.combine(grid, kCount);
    Vec<T> total[kCount] = {};
    in_batches<2>(factors.rows, [&](Count r, auto rows) __attribute__((always_inline)) {
      add_rows<decltype(rows)::value>(values + r * factors.columns, factors.columns,
                                      factors.left + r * factors.width, factors.right, total);
    });
    SVMCORE_UNROLL
    for (int v = 0; v < kCount; ++v) {
      const Count at = first + v * kLanes<T>;
      if (at + kLanes<T> <= targets.count) {
        add_widened<T>(sums + at, total[v]);
      } else {
        T lanes[kLanes<T>];
        store(lanes, total[v]);
        for (Count t = at; t < targets.count; ++t) sums[t] += lanes[t - at];
      }
    }
  });
}

}  // namespace
}  // namespace svmcore::simd
