#pragma once

// Sums over features, for a block of pairs of rows. Each lane adds its terms in the order of the
// features, so a value does not depend on the shape of the block that it was computed in.

#include "simd/vector.hpp"

namespace svmcore::simd {
namespace {

// V is a vector of T, or T itself.
template <Term Kind, class T, class V>
SVMCORE_INLINE V add_term(V sum, V x, V z) {
  if constexpr (Kind == Term::product) {
    return sum + x * z;
  } else if constexpr (Kind == Term::minimum) {
    return sum + min(x, z);
  } else {
    constexpr T kKeepsZeroOverZeroAtZero = sizeof(T) == 4 ? T{1e-30F} : static_cast<T>(1e-290);
    return sum + (x + x) * (z / max(x + z, kKeepsZeroOverZeroAtZero - V{}));
  }
}

template <Term Kind, class T, int Vectors>
SVMCORE_INLINE void dense_block(const T* const (&rows)[kRowGroup], const T* strip, Count depth,
                                T* out, Count stride) {
  Vec<T> sums[kRowGroup][Vectors];
  SVMCORE_UNROLL
  for (int r = 0; r < kRowGroup; ++r) {
    SVMCORE_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[r][v] = Vec<T>{};
  }
#pragma GCC unroll 2
  for (Count k = 0; k < depth; ++k, strip += kStripVectors * kLanes<T>) {
    Vec<T> columns[Vectors];
    SVMCORE_UNROLL
    for (int v = 0; v < Vectors; ++v) columns[v] = load(strip + v * kLanes<T>);
    SVMCORE_UNROLL
    for (int r = 0; r < kRowGroup; ++r) {
      const Vec<T> x = splat(rows[r][k]);
      SVMCORE_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = add_term<Kind, T>(sums[r][v], x, columns[v]);
    }
  }
  SVMCORE_UNROLL
  for (int r = 0; r < kRowGroup; ++r) {
    SVMCORE_UNROLL
    for (int v = 0; v < Vectors; ++v) store(out + r * stride + v * kLanes<T>, sums[r][v]);
  }
}

template <Term Kind, class T>
void dense_measure(const T* rows, Count row_stride, const T* panel, Count depth, Shape shape,
                   T* out) {
  for (Count first = 0; first < shape.rows; first += kRowGroup) {
    const T* group[kRowGroup];
    for (Count r = 0; r < kRowGroup; ++r) {
      group[r] = rows + (first + r < shape.rows ? first + r : first) * row_stride;
    }
    in_batches<kStripVectors>(shape.vectors, [&](Count v, auto batch) {
      const Count in_strip = v % kStripVectors;
      const T* strip = panel + ((v - in_strip) * depth + in_strip) * kLanes<T>;
      dense_block<Kind, T, decltype(batch)::value>(
          group, strip, depth, out + first * shape.stride + v * kLanes<T>, shape.stride);
    });
  }
}

template <Term Kind, class T, int Vectors>
SVMCORE_INLINE void sparse_block(SparseRows<T> rows, const T* panel, Shape shape, T* out) {
  for (Count r = 0; r < shape.rows; ++r) {
    Vec<T> sums[Vectors];
    SVMCORE_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[v] = Vec<T>{};
    for (Count at = rows.starts[r], end = rows.starts[r + 1]; at < end; ++at) {
      const T* columns = panel + rows.columns[at] * shape.stride;
      const Vec<T> x = splat(rows.values[at]);
      SVMCORE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[v] = add_term<Kind, T>(sums[v], x, load(columns + v * kLanes<T>));
      }
    }
    SVMCORE_UNROLL
    for (int v = 0; v < Vectors; ++v) store(out + r * shape.stride + v * kLanes<T>, sums[v]);
  }
}

template <Term Kind, class T>
void sparse_measure(SparseRows<T> rows, const T* panel, Shape shape, T* out) {
  in_batches<kPanelVectors>(shape.vectors, [&](Count v, auto batch) {
    sparse_block<Kind, T, decltype(batch)::value>(rows, panel + v * kLanes<T>, shape,
                                                  out + v * kLanes<T>);
  });
}

// The lanes are distinct. All loads come before the stores, because on many cloud machines a load
// may not overtake a store whose address is still unknown.
template <Term Kind, int N, class T>
SVMCORE_INLINE void scatter(T x, const std::uint16_t* lanes, const T* values, T* out) {
  Count at[N];
  T sums[N];
  SVMCORE_UNROLL
  for (int k = 0; k < N; ++k) {
    at[k] = lanes[k];
    sums[k] = add_term<Kind, T>(out[at[k]], x, values[k]);
  }
  SVMCORE_UNROLL
  for (int k = 0; k < N; ++k) out[at[k]] = sums[k];
}

template <Term Kind, class T>
void indexed_measure(SparseRows<T> rows, Postings<T> index, Shape shape, T* out) {
  const Count width = shape.vectors * kLanes<T>;
  for (Count r = 0; r < shape.rows; ++r, out += shape.stride) {
    for (Count c = 0; c < width; c += kLanes<T>) store(out + c, Vec<T>{});
    for (Count at = rows.starts[r], last = rows.starts[r + 1]; at < last; ++at) {
      const std::uint32_t feature = rows.columns[at];
      const T x = rows.values[at];
      const Count begin = index.starts[feature & index.mask];
      if (at + 2 < last) {
        const Count next = index.starts[rows.columns[at + 2] & index.mask];
        __builtin_prefetch(index.lanes + next);
        __builtin_prefetch(index.values + next);
      }
      const Count end = index.starts[Count{feature & index.mask} + 1];
      if (index.features != nullptr) {
        for (Count entry = begin; entry < end; ++entry) {
          if (index.features[entry] != feature) continue;
          scatter<Kind, 1>(x, index.lanes + entry, index.values + entry, out);
        }
      } else if (end - begin == width) {
        const T* values = index.values + begin;
        SVMCORE_UNROLL
        for (Count c = 0; c < width; c += kLanes<T>) {
          store(out + c, add_term<Kind, T>(load(out + c), splat(x), load(values + c)));
        }
      } else {
        in_batches<8>(
            end,
            [&](Count first, auto batch) {
              scatter<Kind, decltype(batch)::value>(x, index.lanes + first, index.values + first,
                                                    out);
            },
            begin);
      }
    }
  }
}

template <class Source, class T>
double centre_row(const Source* in, const double* centre, double scale, Count length, T* out) {
  Wides squares{};
  Count k = 0;
  for (; k + kLanes<double> <= length; k += kLanes<double>) {
    store_narrowed(out + k, (load_widened(in + k) - load(centre + k)) * scale);
    const Wides rounded = load_widened(out + k);
    squares += rounded * rounded;
  }
  double total = lane_sum<double>(squares);
  for (; k < length; ++k) {
    out[k] = static_cast<T>((in[k] - centre[k]) * scale);
    total += static_cast<double>(out[k]) * out[k];
  }
  return total;
}

template <class T>
Count within_reach(const T* points, const T* reach, const std::int32_t* candidates, Count count,
                   const T* centre, const T* half_width, Count vectors, std::int32_t* kept,
                   T* to_centre) {
  constexpr Count kChunk = 64;
  Count found = 0;
  for (Count first = 0; first < count; first += kChunk) {
    // Distances first, compaction after, so that no load waits for the address of a store.
    Vec<T> from_centre[kChunk];
    std::uint64_t near = 0;
    for (Count at = 0; at < kChunk && first + at < count; ++at) {
      const Count candidate = candidates[first + at];
      const T* point = points + candidate * vectors * kLanes<T>;
      Vec<T> squares{};
      Vec<T> from_box{};
      for (Count k = 0; k < vectors * kLanes<T>; k += kLanes<T>) {
        const Vec<T> offset = load(point + k) - load(centre + k);
        const Vec<T> half = load(half_width + k);
        const Vec<T> outside = offset - min(max(offset, -half), half);
        squares += offset * offset;
        from_box += outside * outside;
      }
      from_centre[at] = squares;
      near |= static_cast<std::uint64_t>(lane_sum<T>(from_box) < reach[candidate]) << at;
    }
    for (; near != 0; near &= near - 1, ++found) {
      const int at = __builtin_ctzll(near);
      kept[found] = candidates[first + at];
      to_centre[found] = lane_sum<T>(from_centre[at]);
    }
  }
  return found;
}

}  // namespace
}  // namespace svmcore::simd
