#pragma once

// Functions applied to every value of a block, and weighted sums of a block.

#include "simd/vector.hpp"

namespace svmcore::simd {
namespace {

constexpr double kLog2e = 1.4426950408889634;
constexpr int kExpBatch = 4;

// out[r][c] = value(r, c, position of [r][c]).
template <class T, class Value>
SVMCORE_INLINE void for_each_vector(Shape shape, T* out, Value value) {
  for (Count r = 0; r < shape.rows; ++r) {
    for (Count c = 0; c < shape.vectors * kLanes<T>; c += kLanes<T>) {
      store(out + r * shape.stride + c, value(r, c, r * shape.stride + c));
    }
  }
}

// out[r][c] = 2^exponent(r, c, position of [r][c]).
template <class T, class Exponent>
SVMCORE_INLINE void for_each_exp2(Shape shape, T* out, Exponent exponent) {
  // A batch starts at [r][c] and goes on in steps of `down` rows and `across` elements.
  const auto run = [&](Count r, Count c, Count down, Count across,
                       auto batch) __attribute__((always_inline)) {
    constexpr int kCount = decltype(batch)::value;
    const auto at = [&](int k) { return (r + k * down) * shape.stride + c + k * across; };
    Vec<T> x[kCount];
    SVMCORE_UNROLL
    for (int k = 0; k < kCount; ++k) x[k] = exponent(r + k * down, c + k * across, at(k));
    exp2_in_place<T>(x);
    SVMCORE_UNROLL
    for (int k = 0; k < kCount; ++k) store(out + at(k), x[k]);
  };
  if (shape.vectors == 1) {  // a single query
    in_batches<kExpBatch>(shape.rows, [&](Count r, auto batch) __attribute__((always_inline)) {
      run(r, 0, 1, 0, batch);
    });
    return;
  }
  for (Count r = 0; r < shape.rows; ++r) {
    in_batches<kExpBatch>(shape.vectors, [&](Count v, auto batch) __attribute__((always_inline)) {
      run(r, v * kLanes<T>, 0, kLanes<T>, batch);
    });
  }
}

template <class T>
SVMCORE_INLINE Vec<T> distance_from(Vec<T> similarity, T row_self, Vec<T> column_self) {
  return max((row_self + column_self) - (similarity + similarity), Vec<T>{});
}

template <class T>
void distance(const T* in, const T* row_self, const T* column_self, Shape shape, T* out) {
  for_each_vector(shape, out, [=](Count r, Count c, Count at) {
    return distance_from(load(in + at), row_self[r], load(column_self + c));
  });
}

template <class T>
void gaussian(const T* in, const T* row_self, const T* column_self, T gamma, Shape shape, T* out) {
  const auto factor = static_cast<T>(-gamma * kLog2e);
  for_each_exp2(shape, out, [=](Count r, Count c, Count at) {
    return factor * distance_from(load(in + at), row_self[r], load(column_self + c));
  });
}

template <class T>
Count cancelled(const T* in, T row_self, const T* column_self, T share, Count vectors,
                std::int32_t* columns) {
  const T row_size = max(row_self, -row_self);
  // 1 in each lane that cancels, which a NaN does too, and otherwise `rest`.
  const auto marked = [=](Count c, Vec<T> rest) {
    const Vec<T> own = load(column_self + c);
    const Vec<T> similarity = load(in + c);
    const Vec<T> least = share * (row_size + max(own, -own));
    return (row_self + own) - (similarity + similarity) >= least ? rest : splat(T{1});
  };
  const Count length = vectors * kLanes<T>;
  Vec<T> any{};
  for (Count c = 0; c < length; c += kLanes<T>) any = marked(c, any);
  if (lane_max<T>(any) == 0) return 0;
  Count found = 0;
  for (Count c = 0; c < length; c += kLanes<T>) {
    const Vec<T> marks = marked(c, Vec<T>{});
    if (lane_max<T>(marks) == 0) continue;
    for (Count lane = 0; lane < kLanes<T>; ++lane) {
      columns[found] = static_cast<std::int32_t>(c + lane);
      found += marks[lane] != 0 ? 1 : 0;
    }
  }
  return found;
}

template <class T>
void tanimoto(const T* in, const T* row_self, const T* column_self, T least, Shape shape, T* out) {
  for_each_vector(shape, out, [=](Count r, Count c, Count at) {
    const Vec<T> shared = load(in + at);
    return shared / max(splat(least), (row_self[r] + load(column_self + c)) - shared);
  });
}

template <class T>
void exp(const T* in, T factor, Shape shape, T* out) {
  const auto base_two = static_cast<T>(factor * kLog2e);
  for_each_exp2(shape, out, [=](Count, Count, Count at) {
    return min(base_two * load(in + at), splat(Traits<T>::kHighestExponent));
  });
}

template <class T>
void affine(const T* in, T factor, T offset, Shape shape, T* out) {
  for_each_vector(shape, out,
                  [=](Count, Count, Count at) { return factor * load(in + at) + offset; });
}

template <class T>
void integer_power(const T* in, Count exponent, Shape shape, T* out) {
  for_each_vector(shape, out, [=](Count, Count, Count at) {
    Vec<T> base = load(in + at);
    if (exponent == 2) return base * base;
    if (exponent == 3) return base * base * base;
    Vec<T> result = splat(T{1});
    for (Count rest = exponent; rest > 0; rest /= 2, base *= base) {
      if (rest % 2 == 1) result *= base;
    }
    return result;
  });
}

template <class T>
void flush(const T* in, T least, Shape shape, T* out) {
  for_each_vector(shape, out, [=](Count, Count, Count at) {
    const Vec<T> x = load(in + at);
    return max(x, -x) <= least ? Vec<T>{} : x;
  });
}

template <class T>
void sqrt(const T* in, Shape shape, T* out) {
  for_each_vector(shape, out, [=](Count, Count, Count at) { return root(load(in + at)); });
}

// tanh x = (1 - e) / (1 + e) with e = exp(-2|x|). Near zero that cancels, and the series serves.
template <class T>
void tanh(const T* in, Shape shape, T* out) {
  constexpr T kSeriesBelow = sizeof(T) == 4 ? T{0.25} : T{0.03125};
  for_each_vector(shape, out, [=](Count, Count, Count at) {
    const Vec<T> x = load(in + at);
    const Vec<T> size = max(x, -x);
    Vec<T> e[1] = {size * static_cast<T>(-2 * kLog2e)};
    exp2_in_place<T>(e);
    const Vec<T> far = (T{1} - e[0]) / (T{1} + e[0]);
    const Vec<T> square = x * x;
    Vec<T> series = square * static_cast<T>(62.0 / 2835) - static_cast<T>(17.0 / 315);
    series = series * square + static_cast<T>(2.0 / 15);
    series = series * square - static_cast<T>(1.0 / 3);
    return size < kSeriesBelow ? x + x * square * series : (x < T{0} ? -far : far);
  });
}

template <class T>
void add(const T* left, const T* right, Shape shape, T* out) {
  for_each_vector(shape, out,
                  [=](Count, Count, Count at) { return load(left + at) + load(right + at); });
}

template <class T>
void subtract(const T* left, const T* right, Shape shape, T* out) {
  for_each_vector(shape, out,
                  [=](Count, Count, Count at) { return load(left + at) - load(right + at); });
}

template <class T>
void multiply(const T* left, const T* right, Shape shape, T* out) {
  for_each_vector(shape, out,
                  [=](Count, Count, Count at) { return load(left + at) * load(right + at); });
}

template <class T>
void scale_both_ways(const T* in, const T* row_scale, const T* column_scale, Shape shape, T* out) {
  for_each_vector(shape, out, [=](Count r, Count c, Count at) {
    return load(in + at) * (row_scale[r] * load(column_scale + c));
  });
}

// In squares of four, which every instruction set can shuffle.
template <class T>
void transpose(const T* in, Shape shape, Count columns, T* const* out, Count offset) {
  using Four = typename Traits<T>::Four;
  const auto four_at = [&](Count r, Count c) {
    Four four;
    __builtin_memcpy(&four, in + r * shape.stride + c, sizeof(Four));
    return four;
  };
  const auto put = [](T* line, Four four) { __builtin_memcpy(line, &four, sizeof(Four)); };
  const Count whole_rows = shape.rows / 4 * 4;
  const Count whole_columns = columns / 4 * 4;
  for (Count c = 0; c < whole_columns; c += 4) {
    T* const lines[4] = {out[c] + offset, out[c + 1] + offset, out[c + 2] + offset,
                         out[c + 3] + offset};
    for (Count r = 0; r < whole_rows; r += 4) {
      const Four rows[4] = {four_at(r, c), four_at(r + 1, c), four_at(r + 2, c), four_at(r + 3, c)};
      const Four upper_left = __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5);
      const Four upper_right = __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7);
      const Four lower_left = __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5);
      const Four lower_right = __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7);
      put(lines[0] + r, __builtin_shufflevector(upper_left, lower_left, 0, 1, 4, 5));
      put(lines[1] + r, __builtin_shufflevector(upper_left, lower_left, 2, 3, 6, 7));
      put(lines[2] + r, __builtin_shufflevector(upper_right, lower_right, 0, 1, 4, 5));
      put(lines[3] + r, __builtin_shufflevector(upper_right, lower_right, 2, 3, 6, 7));
    }
  }
  for (Count c = 0; c < columns; ++c) {
    for (Count r = c < whole_columns ? whole_rows : 0; r < shape.rows; ++r) {
      out[c][offset + r] = in[r * shape.stride + c];
    }
  }
}

template <class T>
void project(const T* in, const T* weights, Shape shape, double* sums) {
  for (Count r = 0; r < shape.rows; ++r) {
    Vec<T> partial{};
    for (Count c = 0; c < shape.vectors * kLanes<T>; c += kLanes<T>) {
      partial += load(in + r * shape.stride + c) * load(weights + c);
    }
    T lanes[kLanes<T>];
    store(lanes, partial);
    Wides wide = load_widened(lanes);
    if constexpr (sizeof(T) == 4) wide += load_widened(lanes + kLanes<double>);
    sums[r] += lane_sum<double>(wide);
  }
}

template <class T>
void combine_rows(const T* const* rows, const double* weights, Count count, Count vectors,
                  double* sums) {
  // A few rows at a time: enough to spare stores, few enough for the prefetcher to follow.
  in_batches<4>(count, [&](Count first, auto batch) {
    constexpr int kCount = decltype(batch)::value;
    const T* row[kCount];
    Wides weight[kCount];
    SVMCORE_UNROLL
    for (int r = 0; r < kCount; ++r) {
      row[r] = rows[first + r];
      weight[r] = splat(weights[first + r]);
    }
    for (Count c = 0; c < vectors * kLanes<T>; c += kLanes<double>) {
      Wides sum = load(sums + c);
      SVMCORE_UNROLL
      for (int r = 0; r < kCount; ++r) sum += weight[r] * load_widened(row[r] + c);
      store(sums + c, sum);
    }
  });
}

template <class T>
void combine_some(const T* in, Shape shape, const std::uint8_t* rows, const T* weights,
                  double* sums) {
  in_batches<kPanelVectors>(shape.vectors, [&](Count first, auto batch) {
    constexpr int kCount = decltype(batch)::value;
    Vec<T> partial[kCount] = {};
    for (Count k = 0; k < shape.rows; ++k) {
      const T* row = in + rows[k] * shape.stride + first * kLanes<T>;
      const Vec<T> weight = splat(weights[k]);
      SVMCORE_UNROLL
      for (int v = 0; v < kCount; ++v) partial[v] += weight * load(row + v * kLanes<T>);
    }
    SVMCORE_UNROLL
    for (int v = 0; v < kCount; ++v) add_widened<T>(sums + (first + v) * kLanes<T>, partial[v]);
  });
}

}  // namespace
}  // namespace svmcore::simd
