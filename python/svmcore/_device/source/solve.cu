// Second-order SMO on each tile, by the rule of src/cpp/smo/inner_solver.hpp. One block solves a
// tile, and each thread keeps four variables in registers.

constexpr int EXTRA_STEPS = 256;
// Gradients are compared by their first 15 binary places, so one round goes no deeper than this.
constexpr double DEEPEST = 1e-3;
constexpr double RUNAWAY = 1e20;  // a step that moves gradients by so many gaps ends the tile
constexpr double UNIT_64 = 0x1p-53;
constexpr T EPSILON = sizeof(T) == 4 ? 0x1p-23 : 0x1p-52;
constexpr T TINY = sizeof(T) == 4 ? 0x1p-103 : 0x1p-970;
static_assert(LARGEST_TILE == 4 * THREADS);

// One end of a step.
struct Offer {
  double room;
  T gradient;
  T curvature;  // the diagonal entry of the rising variable, and that of the pair for its partner
  int place;
};

// Each warp's best offer. Two auctions take turns, so each needs only one barrier.
struct Auction {
  alignas(16) unsigned keys[WARPS];
  Offer offers[WARPS];

  // A key orders like its merit, and ends in the thread's number. It is 0 for no offer.
  DEVICE void bid(bool has_offer, T merit, const Offer& offer) {
    const unsigned bits = __float_as_uint(static_cast<float>(merit));
    const unsigned ordered = (bits >> 31) != 0 ? ~bits : bits | 0x80000000U;
    const unsigned key = has_offer ? greatest(ordered / THREADS, 1U) * THREADS + thread() : 0;
    const unsigned best = warp_max(key);
    if (lane() == 0) keys[warp()] = best;
    if (has_offer && key == best) offers[warp()] = offer;
  }
  DEVICE bool close(Offer& winner) const {
    unsigned best = 0;
#pragma unroll
    for (int k = 0; k < WARPS; ++k) best = greatest(best, keys[k]);
    if (best != 0) winner = offers[best % THREADS / WARP];
    return best != 0;
  }
};

// This thread's variables. Gradients are relative to their group's level, and in units of the gap.
struct Variables {
  double value[4];
  double lower[4];
  double upper[4];
  T gradient[4];
  T diagonal[4];
  T ridge[4];
  int group[4];  // NONE beyond the tile's end

  DEVICE bool rises(int k, int in) const { return group[k] == in && value[k] < upper[k]; }
  DEVICE bool falls(int k, int in) const { return group[k] == in && value[k] > lower[k]; }
};

struct TileSolver {
  const Problem& problem;
  Tile& tile;
  const T* matrix;
  int size;
  int stride;
  double unit;
  Variables own;
  T largest;  // of the entries in the diagonal and the first row

  DEVICE int place(int k) const { return 4 * thread() + k; }

  DEVICE double first_gradient(int v) const {
    return (gradient_of(problem, v) - level_of(problem.state, group_of(problem, v))) / unit;
  }

  DEVICE void load() {
    T seen = 0;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      own.group[k] = NONE;
      if (place(k) >= size) continue;
      const int v = tile.variables[place(k)];
      const T entry = matrix[place(k) * (stride + 1)];
      seen = greatest(seen, greatest(fabs(entry), fabs(matrix[place(k)])));
      own.value[k] = problem.values[v];
      own.lower[k] = problem.lower[v];
      own.upper[k] = problem.upper[v];
      own.gradient[k] = static_cast<T>(first_gradient(v));
      own.ridge[k] = static_cast<T>(ridge_of(problem, v));
      own.diagonal[k] = entry + own.ridge[k];
      own.group[k] = group_of(problem, v);
    }
    largest = static_cast<T>(block_max(seen));
  }

  // This thread's part of a row of K + D.
  DEVICE Four<T> row(int index) const {
    Four<T> four{};
    if (place(0) < size) four = reinterpret_cast<const Four<T>*>(matrix + index * stride)[thread()];
#pragma unroll
    for (int k = 0; k < 4; ++k) four.at[k] += place(k) == index ? own.ridge[k] : 0;
    return four;
  }

  // Returns the step's length, or 0 if no pair of this group violates by more than `target`.
  DEVICE double step(int group, T target) {
    __shared__ Auction risers;
    __shared__ Auction partners;
    Offer up{0, 0, 0, NONE};
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (own.rises(k, group) && (up.place == NONE || own.gradient[k] < up.gradient)) {
        up = {own.upper[k] - own.value[k], own.gradient[k], own.diagonal[k], place(k)};
      }
    }
    risers.bid(up.place != NONE, -up.gradient, up);
    __syncthreads();
    const bool has_riser = risers.close(up);
    const Four<T> up_row = row(has_riser ? up.place : 0);

    // A curvature below the rounding error, or a negative one, is treated as just above zero.
    const T flattest = 2 * EPSILON * fabs(up.curvature) + TINY;
    Offer down{0, 0, 0, NONE};
    T best_gain = -1;
    bool violates = false;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      const T excess = own.gradient[k] - up.gradient;
      if (!has_riser || !own.falls(k, group) || !(excess > 0)) continue;
      violates |= excess > target;
      const T curvature =
          greatest(flattest, (up.curvature - up_row.at[k]) + (own.diagonal[k] - up_row.at[k]));
      const T gain = excess * excess * ((largest + TINY) / curvature);
      if (gain > best_gain) {
        best_gain = gain;
        down = {own.value[k] - own.lower[k], own.gradient[k], curvature, place(k)};
      }
    }
    partners.bid(down.place != NONE, best_gain, down);
    if (__syncthreads_or(violates) == 0 || !partners.close(down)) return 0;
    const Four<T> down_row = row(down.place);

    const double ideal = unit * (static_cast<double>(down.gradient) - up.gradient) / down.curvature;
    const double length = fmin(ideal, fmin(up.room, down.room));
    const double reach = length * (1 + 1e-14);  // within rounding of a bound counts as on it
    const T scaled = static_cast<T>(length / unit);
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (place(k) == up.place) {
        own.value[k] = reach >= up.room ? own.upper[k] : fmin(own.value[k] + length, own.upper[k]);
      } else if (place(k) == down.place) {
        own.value[k] =
            reach >= down.room ? own.lower[k] : fmax(own.value[k] - length, own.lower[k]);
      }
      own.gradient[k] += scaled * (up_row.at[k] - down_row.at[k]);
    }
    return length;
  }

  // Two groups take turns.
  DEVICE Count solve(T target, Count most_steps) {
    const int groups = groups_of(problem);
    Count steps = 0;
    for (int group = 0, settled = 0; steps < most_steps && settled < groups; group ^= groups - 1) {
      const double length = step(group, target);
      settled = length > 0 ? 0 : settled + 1;
      steps += length > 0;
      if (length * largest > RUNAWAY * unit) break;
    }
    return steps;
  }

  DEVICE double gap() const {
    double widest = 0;
    for (int group = 0; group < groups_of(problem); ++group) {
      double low = infinity();
      double high = -infinity();
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        if (own.rises(k, group)) low = fmin(low, static_cast<double>(own.gradient[k]));
        if (own.falls(k, group)) high = fmax(high, static_cast<double>(own.gradient[k]));
      }
      high = block_max(high);
      widest = fmax(widest, high - block_min(low));
    }
    return widest;
  }

  // The steps have turned g into g + (K + D) d, which gives the curvature.
  DEVICE void write_move(Count steps) const {
    double amounts[4] = {};
    double slope = 0;
    double curvature = 0;
    int moved = 0;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (place(k) >= size) continue;
      const int v = tile.variables[place(k)];
      amounts[k] = own.value[k] - problem.values[v];
      if (amounts[k] == 0) continue;
      const double before = first_gradient(v);
      slope += amounts[k] * before;
      curvature += amounts[k] * (own.gradient[k] - before);
      ++moved;
    }
    const Prefix among = block_prefix(moved);
    int to = among.before;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (amounts[k] == 0) continue;
      tile.moved_variables[to] = tile.variables[place(k)];
      tile.moved_points[to] = tile.points[place(k)];
      tile.new_values[to] = own.value[k];
      tile.amounts[to++] = amounts[k];
    }
    slope = block_sum(slope);
    curvature = block_sum(curvature);
    if (thread() != 0) return;
    tile.moved = among.total;
    tile.steps = steps;
    tile.slope = unit * slope;
    tile.curvature = unit * curvature;
  }

  // As solve_tile does in src/cpp/smo/inner_solver.cpp.
  DEVICE void write_scales(Outcome& state) const {
    double mass = 0;
    double weighted = 0;
    double coarsest = 0;
    Least finest = no_least();
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (place(k) >= size) continue;
      const int v = tile.variables[place(k)];
      const double term = fabs(own.value[k] * own.diagonal[k]);
      mass += fabs(own.value[k]);
      weighted += term;
      if (own.value[k] <= own.lower[k] || own.value[k] >= own.upper[k]) continue;
      const double parts = term + fabs(problem.linear[v]);
      coarsest = fmax(coarsest, parts + fabs(level_of(state, own.group[k])));
      finest.offer(parts, v);
    }
    mass = block_sum(mass);
    weighted = block_sum(weighted);
    coarsest = block_max(coarsest);
    finest = block_least(finest);
    if (thread() != 0) return;
    state.largest_kernel_value = largest;
    state.typical_kernel_value = mass > 0 ? weighted / mass : 0;
    state.coarsest_resolution = 2 * UNIT_64 * coarsest;
    state.finest_resolution = finest.index == NONE ? 0 : 2 * UNIT_64 * finest.score;
    state.finest_variable = finest.index == NONE ? -1 : finest.index;
  }
};

KERNEL solve_tiles(const Order* orders) {
  const Order order = orders[blockIdx.y];
  Problem& problem = *order.problem;
  const Count tiles = problem.state.tiles;
  const int index = blockIdx.x;
  if (index >= tiles) return;
  Tile& tile = problem.tiles[index];
  const int stride = problem.tile_size;
  const double gap = gap_of(problem.state);
  TileSolver solver{
      problem,   tile,   problem.matrices + static_cast<Count>(index) * stride * stride,
      tile.size, stride, gap > 0 ? gap : 1,
      {},        0};
  solver.load();
  const Count plenty = order.steps_per_variable * solver.size + EXTRA_STEPS;
  const Count share = order.steps_left / tiles + (index < order.steps_left % tiles);
  const Count steps = solver.solve(static_cast<T>(fmax(order.tile_gap / solver.unit, DEEPEST)),
                                   least(plenty, share));
  solver.write_move(steps);
  if (index != 0) return;
  solver.write_scales(problem.state);
  const bool is_slow = steps == plenty && solver.gap() > 0.5;
  if (thread() == 0) problem.state.is_slow = is_slow;
}
