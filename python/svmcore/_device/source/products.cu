// The kernels that evaluate a formula. Before this file come its QUANTITIES, whether it DECAYS with
// its one distance, `term` and `formula`; see python/svmcore/_device/sources.py.

constexpr int WIDEST_BOX = 128;  // columns; among more, a box rules out few points

DEVICE void kernel_values(const Space& space, const Side& left, const Side& right, Square& values) {
  Square sums[QUANTITIES];
#pragma unroll
  for (int q = 0; q < QUANTITIES; ++q) {
    const auto own_term = [q](T x, T z) { return term(q, x, z); };
    sum_terms(left, right, space.starts[q], space.starts[q + 1], own_term, sums[q]);
  }
#pragma unroll
  for (int k = 0; k < 16; ++k) {
    T quantities[QUANTITIES];
#pragma unroll
    for (int q = 0; q < QUANTITIES; ++q) quantities[q] = sums[q][k / 4][k % 4];
    values[k / 4][k % 4] =
        formula(space.numbers, quantities, left.row(4 * left_quad() + k / 4) + space.columns,
                right.row(4 * right_quad() + k % 4) + space.columns);
  }
}

// `corner` is where the square begins in a matrix with room for all of it.
template <bool TRANSPOSED>
DEVICE void store_square(const Square& values, T* corner, Count stride) {
  const int down = TRANSPOSED ? right_quad() : left_quad();
  const int across = TRANSPOSED ? left_quad() : right_quad();
#pragma unroll
  for (int r = 0; r < 4; ++r) {
    Four<T> four;
#pragma unroll
    for (int c = 0; c < 4; ++c) four.at[c] = TRANSPOSED ? values[c][r] : values[r][c];
    reinterpret_cast<Four<T>*>(corner + (4 * down + r) * stride)[across] = four;
  }
}

struct Sources {
  const int* points;  // null for all of the table
  const double* amounts;
  int count;

  DEVICE int point(int k) const { return points == nullptr ? k : points[k]; }
};

struct Box {
  T low[WIDEST_BOX];
  T high[WIDEST_BOX];
};

DEVICE void enclose(const Space& space, const Side& targets, Box& box) {
  if (thread() < space.columns) {
    T low = targets.row(0)[thread()];
    T high = low;
#pragma unroll 8
    for (int k = 1; k < targets.count; ++k) {
      const T x = targets.row(k)[thread()];
      low = least(low, x);
      high = greatest(high, x);
    }
    box.low[thread()] = low;
    box.high[thread()] = high;
  }
  __syncthreads();
}

// A bound on the kernel's values between the box and source `first + thread()`, if there is one.
DEVICE double reach_of(const Space& space, const Box& box, const Sources& sources, int first) {
  __shared__ float parts[THREADS][9];
  const int count = least(sources.count - first, THREADS);
  for (int k = thread() / 8; k < count; k += THREADS / 8) {
    const T* row = space.table + sources.point(first + k) * space.stride;
    T part = 0;
#pragma unroll 4
    for (int f = thread() % 8; f < space.columns; f += 8) {
      part += term(0, row[f], least(greatest(row[f], box.low[f]), box.high[f]));
    }
    parts[k][thread() % 8] = static_cast<float>(least<T>(part, 1e30F));
  }
  __syncthreads();
  if (thread() >= count) return 0;
  float sum = 0;
  for (int k = 0; k < 8; ++k) sum += parts[thread()][k];
  // A little is taken off for rounding, so that the bound holds.
  const T distance[QUANTITIES] = {sum < 1e-30F ? 0 : 0.999F * sum};
  return fabs(formula(space.numbers, distance, nullptr, nullptr));
}

// Thread k gets the sum of amount * kernel value for target k, less terms of `negligible` in all.
// No kernel value leaves the registers. Sources that matter queue up until they fill a square.
DEVICE double sum_over(const Space& space, const Side& targets, const Sources& sources,
                       double negligible, Count* computed) {
  constexpr int RING = 2 * THREADS;
  __shared__ Box box;
  __shared__ int queued_points[RING];
  __shared__ T queued_amounts[RING];
  __shared__ double parts[SIDE][QUADS + 1];
  const bool skips = DECAYS && negligible > 0 && space.columns <= WIDEST_BOX;
  if (skips) enclose(space, targets, box);

  double sums[4] = {};
  int queued = 0;
  int done = 0;
  for (int first = 0; first < sources.count; first += THREADS) {
    const int own = first + thread();
    const double amount = own < sources.count ? sources.amounts[own] : 0;
    const double reach = skips ? reach_of(space, box, sources, first) : 0;
    const bool matters = skips ? fabs(amount) * reach > negligible / sources.count : amount != 0;
    const Prefix place = block_prefix(matters);
    if (matters) {
      queued_points[(queued + place.before) % RING] = sources.point(own);
      queued_amounts[(queued + place.before) % RING] = static_cast<T>(amount);
    }
    queued += place.total;
    __syncthreads();
    for (const int enough = first + THREADS < sources.count ? SIDE : 1; queued - done >= enough;) {
      const int head = done % RING;
      const Side next = side_of(space, queued_points, head, head + queued - done);
      Square values;
      kernel_values(space, targets, next, values);
      T some[4] = {};
#pragma unroll
      for (int c = 0; c < 4; ++c) {
        if (4 * right_quad() + c >= next.count) continue;
        const T factor = queued_amounts[head + 4 * right_quad() + c];
#pragma unroll
        for (int r = 0; r < 4; ++r) some[r] += factor * values[r][c];
      }
#pragma unroll
      for (int r = 0; r < 4; ++r) sums[r] += some[r];
      done += next.count;
    }
  }
  if (computed != nullptr) tally(computed, static_cast<Count>(done) * targets.count);

#pragma unroll
  for (int r = 0; r < 4; ++r) parts[4 * left_quad() + r][right_quad()] = sums[r];
  __syncthreads();
  double sum = 0;
  if (thread() < targets.count) {
    for (int k = 0; k < QUADS; ++k) sum += parts[thread()][k];
  }
  __syncthreads();
  return sum;
}

// --- Outside the rounds

// sums[row] += the sum over the sources, for the first `count` of `rows`.
DEVICE void add_to_rows(Problem& problem, const Space& space, const int* rows, int count,
                        const Sources& sources, double negligible, double* sums) {
  __shared__ int points[SIDE];
  for (int first = blockIdx.x * SIDE; first < count; first += gridDim.x * SIDE) {
    const Side targets = side_of(space, points, 0, count - first);
    const int row = thread() < targets.count ? rows[first + thread()] : NONE;
    if (row != NONE) points[thread()] = problem.points[row];
    __syncthreads();
    const double sum = sum_over(space, targets, sources, negligible, &problem.state.computed);
    if (row != NONE) sums[row] += sum;
  }
}

KERNEL add_products(Problem* problem, const Space* space, const int* rows, Count count,
                    const int* points, const double* amounts, Count sources, double negligible,
                    double* sums) {
  add_to_rows(*problem, Space(*space), rows, static_cast<int>(count),
              {points, amounts, static_cast<int>(sources)}, negligible, sums);
}

// The values of a model with one function.
KERNEL predict_one(const Space* vectors, const double* coefficients, Count count,
                   const Space* samples, Count rows, double* sums) {
  const Space space = *vectors;
  const Sources sources{nullptr, coefficients, static_cast<int>(count)};
  for (int first = blockIdx.x * SIDE; first < rows; first += gridDim.x * SIDE) {
    const Side targets = side_of(*samples, nullptr, first, static_cast<int>(rows));
    const double sum = sum_over(space, targets, sources, 0, nullptr);
    if (thread() < targets.count) sums[first + thread()] = sum;
  }
}

// The values between the points from `first` to `end` and all `others`, in whole squares.
KERNEL fill_block(const Space* where, Count first, Count end, const Space* others, Count count,
                  T* block) {
  const Space space = *where;
  const int across = parts_of(static_cast<int>(count), SIDE);
  const Count stride = static_cast<Count>(across) * SIDE;
  const int squares = across * parts_of(static_cast<int>(end - first), SIDE);
  for (int square = blockIdx.x; square < squares; square += gridDim.x) {
    const int row = square / across * SIDE;
    const int column = square % across * SIDE;
    Square values;
    kernel_values(space,
                  side_of(space, nullptr, static_cast<int>(first) + row, static_cast<int>(end)),
                  side_of(*others, nullptr, column, static_cast<int>(count)), values);
    store_square<false>(values, block + row * stride + column, stride);
  }
}

// sums[functions[slot]] += coefficients[:, slot] @ block. Rows of the block and of the sums are
// `stride` long.
KERNEL weigh_block(const T* block, Count rows, Count stride, const double* coefficients,
                   Count slots, const int* functions, double* sums) {
  const Count items = (slots + SLOTS_AT_ONCE - 1) / SLOTS_AT_ONCE * stride;
  for (Count item = blockIdx.x * THREADS + thread(); item < items; item += gridDim.x * THREADS) {
    const Count slot = item / stride * SLOTS_AT_ONCE;
    const Count column = item % stride;
    double own[SLOTS_AT_ONCE] = {};
#pragma unroll 8
    for (Count row = 0; row < rows; ++row) {
      const double value = block[row * stride + column];
#pragma unroll
      for (int k = 0; k < SLOTS_AT_ONCE; ++k) {
        if (slot + k < slots) own[k] += coefficients[row * slots + slot + k] * value;
      }
    }
#pragma unroll
    for (int k = 0; k < SLOTS_AT_ONCE; ++k) {
      if (slot + k < slots) sums[functions[slot + k] * stride + column] += own[k];
    }
  }
}

// A copy of a float64 table in T, with each column moved to its origin.
KERNEL copy_table(const double* table, Count entries, Count stride, const double* origin, T* copy) {
  for (Count at = blockIdx.x * THREADS + thread(); at < entries; at += gridDim.x * THREADS) {
    copy[at] = static_cast<T>(table[at] - origin[at % stride]);
  }
}

// --- In a round. Row y of the grid works on the problem of order y.

// Item k of the lower triangle of a matrix, diagonal included, by rows.
struct Pair {
  int row;
  int column;
};
DEVICE Pair pair_at(int k) {
  int row = 0;
  while (k > row) k -= ++row;
  return {row, k};
}

KERNEL fill_tiles(const Order* orders) {
  Problem& problem = *orders[blockIdx.y].problem;
  const Space space = *problem.space;
  const int tiles = static_cast<int>(problem.state.tiles);
  const Count stride = problem.tile_size;
  const int sides = problem.tile_size / SIDE;
  for (int item = blockIdx.x; item < tiles * sides * (sides + 1) / 2; item += gridDim.x) {
    const Tile& tile = problem.tiles[item % tiles];
    const Pair square = pair_at(item / tiles);
    const int row = square.row * SIDE;
    const int column = square.column * SIDE;
    if (row >= tile.size) continue;
    const Side left = side_of(space, tile.points, row, tile.size);
    const Side right = side_of(space, tile.points, column, tile.size);
    Square values;
    kernel_values(space, left, right, values);
    T* matrix = problem.matrices + item % tiles * stride * stride;
    store_square<false>(values, matrix + row * stride + column, stride);
    if (row != column) store_square<true>(values, matrix + column * stride + row, stride);
    tally(&problem.state.computed, left.count * right.count);
  }
}

// How the tiles' moves disturb each other: d_s' K d_t for t < s.
KERNEL cross_moves(const Order* orders) {
  const Order order = orders[blockIdx.y];
  Problem& problem = *order.problem;
  const Space space = *problem.space;
  const int pairs = static_cast<int>(problem.state.tiles * (problem.state.tiles - 1) / 2);
  for (int item = blockIdx.x; item < pairs * (problem.tile_size / SIDE); item += gridDim.x) {
    const Pair pair = pair_at(item % pairs);
    Tile& tile = problem.tiles[pair.row + 1];
    const Tile& other = problem.tiles[pair.column];
    const int first = item / pairs * SIDE;
    if (first >= tile.moved) continue;
    const Side targets = side_of(space, tile.moved_points, first, tile.moved);
    const double sum = sum_over(space, targets, {other.moved_points, other.amounts, other.moved},
                                order.negligible / MOST_TILES, &problem.state.computed);
    const double part =
        block_sum(thread() < targets.count ? tile.amounts[first + thread()] * sum : 0);
    if (thread() == 0) tile.crossed[pair.column][item / pairs] = part;
  }
}

KERNEL update_sums(const Order* orders) {
  const Order order = orders[blockIdx.y];
  Problem& problem = *order.problem;
  const Sources sources{problem.source_points, problem.source_amounts, problem.notes->sources};
  add_to_rows(problem, Space(*problem.space), problem.active,
              static_cast<int>(problem.state.active), sources, order.negligible, problem.sums);
}
