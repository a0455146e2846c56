// The working sets of a round. Violators that lie far apart become anchors, and each active row
// goes to the nearest. Of its rows, a tile takes the worst violators, and then those nearest its
// anchor. Close rows that move against each other hardly disturb those of other tiles.

constexpr int WORST_SHARE = 8;  // one in so many of a tile is for rising, and as many for falling
constexpr float FREE_DISTANCE = 0.5F;     // a free variable counts as this much nearer
constexpr double LEAST_VIOLATION = 0.25;  // of an anchor, as a share of the gap that tiles aim at
constexpr float FIRST_SPACING = 0.5F;     // as a share of the typical distance between candidates
constexpr double WORTH_SHRINKING = 0.2;   // the share of the active rows that must be able to leave

// A mark says, in 32 bits, all that choosing needs of a row. In both ranks, less is better.
constexpr int VIOLATION_RANKS = 1 << 12;
constexpr int DISTANCE_RANKS = 1 << 13;
constexpr int IDLE = VIOLATION_RANKS - 1;  // the row is in no violating pair
constexpr int NO_TILE = 63;

struct Mark {
  unsigned bits;

  DEVICE static Mark of(int tile, bool falls, int violation, float distance) {
    const unsigned rank = __float_as_uint(distance) >> 18 & (DISTANCE_RANKS - 1);
    return {static_cast<unsigned>(tile) << 26 | static_cast<unsigned>(falls) << 25 |
            static_cast<unsigned>(violation) << 13 | rank};
  }
  DEVICE int tile() const { return static_cast<int>(bits >> 26); }
  DEVICE bool falls() const { return (bits >> 25 & 1) != 0; }
  DEVICE int violation() const { return static_cast<int>(bits >> 13) & (VIOLATION_RANKS - 1); }
  DEVICE int distance() const { return static_cast<int>(bits) & (DISTANCE_RANKS - 1); }
};

// The variable of a row that most wants to move. Only that one enters a tile.
struct Mover {
  int variable;      // NONE if none can move
  double violation;  // beyond its group's level
  bool falls;
  bool is_free;
};

DEVICE Mover mover_of(const Problem& problem, int row) {
  Mover best{NONE, -infinity(), false, false};
  for (int v = row; v < problem.variables; v += problem.rows) {
    const double excess = gradient_of(problem, v) - level_of(problem.state, group_of(problem, v));
    const bool rises = problem.values[v] < problem.upper[v];
    const bool falls = problem.values[v] > problem.lower[v];
    if (rises && -excess > best.violation) best = {v, -excess, false, falls};
    if (falls && excess > best.violation) best = {v, excess, true, rises};
  }
  return best;
}

// The most violating pair of all. It is in the first tile, which is why the rounds converge.
DEVICE const int* worst_pair(const Problem& problem) {
  return problem.notes->worst_variables +
         (gap_of(problem.state, 1) > gap_of(problem.state, 0) ? 2 : 0);
}

DEVICE void squared_distances(const Space& space, const Side& left, const Side& right,
                              Square& out) {
  sum_terms(left, right, 0, space.columns, [](T x, T z) { return (x - z) * (x - z); }, out);
}
DEVICE float narrowed(T distance) { return static_cast<float>(fmin(distance, T{1e30F})); }

// The points of the runs' worst violators, the worst first. Returns their number.
DEVICE int rank_candidates(const Problem& problem, double enough, int* points) {
  __shared__ double violations[MOST_RUNS];
  const int runs = runs_of(problem);
  Least worst = no_least();
  for (int list = 0; thread() < runs && list < 2 * groups_of(problem); ++list) {
    const double level = level_of(problem.state, list / 2);
    worst.offer(problem.notes->run_scores[list][thread()] - (list % 2 == 0 ? level : -level),
                problem.notes->run_variables[list][thread()]);
  }
  violations[thread()] = -worst.score;
  __syncthreads();
  // Equals are ranked in an order that spreads them over the runs.
  const auto turn = [](int run) { return run * 159 % MOST_RUNS; };
  int rank = 0;
  for (int run = 0; run < runs; ++run) {
    const double own = violations[thread()];
    rank += violations[run] > own || (violations[run] == own && turn(run) < turn(thread()));
  }
  const bool stands =
      worst.index != NONE && rank < CANDIDATES && (rank == 0 || -worst.score > enough);
  if (stands) points[rank] = problem.points[row_of(problem, worst.index)];
  return __syncthreads_count(stands);
}

DEVICE void measure_candidates(const Problem& problem, const int* points, int count) {
  const Space space = *problem.space;
  for (int row = 0; row < count; row += SIDE) {
    for (int column = row; column < count; column += SIDE) {
      Square square;
      squared_distances(space, side_of(space, points, row, count),
                        side_of(space, points, column, count), square);
#pragma unroll
      for (int k = 0; k < 16; ++k) {
        problem.notes->distances[row + 4 * left_quad() + k / 4][column + 4 * right_quad() + k % 4] =
            narrowed(square[k / 4][k % 4]);
      }
    }
  }
  __syncthreads();
}

// It is a geometric mean, so that outliers do not steer it.
DEVICE double first_spacing(const Notes& notes, int count) {
  const float distance = thread() < count ? notes.distances[0][thread()] : 0;
  const double logarithms = block_sum(distance > 0 ? log(static_cast<double>(distance)) : 0);
  const int apart = __syncthreads_count(distance > 0);
  return apart > 0 ? FIRST_SPACING * exp(logarithms / apart) : 0;
}

// Begins a round. A candidate becomes an anchor unless a worse one lies within the spacing.
KERNEL choose_anchors(const Order* orders) {
  __shared__ int points[CANDIDATES];
  const Order order = orders[blockIdx.y];
  Problem& problem = *order.problem;
  Notes& notes = *problem.notes;
  const int filled = parts_of(static_cast<int>(problem.state.active), problem.tile_size);
  const int most =
      static_cast<int>(least<Count>(least(filled, problem.most_tiles), order.steps_left));
  double spacing = problem.state.spacing;
  const int count = rank_candidates(problem, LEAST_VIOLATION * order.tile_gap, points);
  if (most > 1 && count > 1) {
    measure_candidates(problem, points, count);
    if (spacing == 0) spacing = first_spacing(notes, count);
  }
  if (warp() != 0) return;

  unsigned barred = 0;  // bit k is for candidate lane() + k * WARP
  int tiles = 1;
  for (int last = 0; tiles < most; ++tiles) {
    int next = NONE;
    for (int k = CANDIDATES / WARP - 1; k >= 0; --k) {
      const int candidate = lane() + k * WARP;
      if (candidate <= last || candidate >= count) continue;
      if (notes.distances[last][candidate] <= spacing) barred |= 1U << k;
      if ((barred >> k & 1) == 0) next = candidate;
    }
    last = warp_first(next);
    if (last == NONE) break;
    if (lane() == 0) notes.anchors[tiles] = points[last];
  }
  if (lane() != 0) return;
  notes.anchors[0] = count > 0 ? points[0] : problem.points[0];
  notes.wants_more_anchors = tiles < least(most, count);
  notes.idle_rows = 0;
  problem.state.tiles = tiles;
  problem.state.spacing = spacing;
}

DEVICE Mark mark_of(const Problem& problem, int row, int tile, float distance) {
  const int* pair = worst_pair(problem);
  if (row == row_of(problem, pair[0]) || row == row_of(problem, pair[1])) {
    return Mark::of(NO_TILE, false, 0, 0);
  }
  const Mover mover = mover_of(problem, row);
  if (mover.variable == NONE) return Mark::of(NO_TILE, false, IDLE, 0);
  // From 0 for the worst violator to 1 for a variable that violates nothing.
  const double share = 0.5 - mover.violation / gap_of(problem.state);
  const int rank = share <= 1 ? static_cast<int>(fmax(share, 0.0) * (IDLE - 1)) : IDLE;
  return Mark::of(tile, mover.falls, rank, mover.is_free ? FREE_DISTANCE * distance : distance);
}

KERNEL mark_rows(const Order* orders) {
  __shared__ int points[SIDE];
  __shared__ unsigned nearest[SIDE][QUADS + 1];  // a distance, with its anchor in the last bits
  const Problem& problem = *orders[blockIdx.y].problem;
  const Space space = *problem.space;
  const Side anchors =
      side_of(space, problem.notes->anchors, 0, static_cast<int>(problem.state.tiles));
  const int active = static_cast<int>(problem.state.active);
  for (int first = blockIdx.x * SIDE; first < active; first += gridDim.x * SIDE) {
    const Side rows = side_of(space, points, 0, active - first);
    const int row = thread() < rows.count ? problem.active[first + thread()] : NONE;
    if (row != NONE) points[thread()] = problem.points[row];
    __syncthreads();
    Square square;
    squared_distances(space, rows, anchors, square);
#pragma unroll
    for (int r = 0; r < 4; ++r) {
      unsigned key = ~0U;
#pragma unroll
      for (int c = 0; c < 4; ++c) {
        const unsigned anchor = least(4 * right_quad() + c, anchors.count - 1);
        key = least(key, __float_as_uint(narrowed(square[r][c])) / SIDE * SIDE + anchor);
      }
      nearest[4 * left_quad() + r][right_quad()] = key;
    }
    __syncthreads();
    Mark mark{0};
    if (row != NONE) {
      unsigned key = ~0U;
      for (int k = 0; k < QUADS; ++k) key = least(key, nearest[thread()][k]);
      mark = mark_of(problem, row, static_cast<int>(key % SIDE), __uint_as_float(key));
      problem.marks[first + thread()] = mark.bits;
    }
    const int idle = __syncthreads_count(mark.violation() == IDLE);
    if (thread() == 0 && idle > 0) atomicAdd(&problem.notes->idle_rows, idle);
  }
}

// Sets the idle rows aside. The others keep their order, and so their places among the boxes.
KERNEL shrink(const Order* orders) {
  const Order order = orders[blockIdx.y];
  Problem& problem = *order.problem;
  const int active = static_cast<int>(problem.state.active);
  const int idle = problem.notes->idle_rows;
  const bool pays = active > problem.tile_size && idle >= WORTH_SHRINKING * active;
  const Count departure = problem.state.departures;
  if (order.shrinks == 0 || !pays || idle == active || departure == MOST_DEPARTURES) return;
  for (int row = thread(); row < problem.rows; row += THREADS) {
    const double second = problem.variables > problem.rows ? problem.values[row + problem.rows] : 0;
    problem.departures[departure * problem.rows + row] = problem.values[row] + second;
  }
  int kept = 0;
  for (int first = 0; first < active; first += 4 * THREADS) {
    int rows[4];
    unsigned marks[4];
    int staying = 0;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      const int at = first + 4 * thread() + k;
      marks[k] = at < active ? problem.marks[at] : 0;
      rows[k] = at < active ? problem.active[at] : NONE;
      if (Mark{marks[k]}.violation() == IDLE) {
        problem.departure_of[rows[k]] = static_cast<int>(departure);
        rows[k] = NONE;
      }
      staying += rows[k] != NONE;
    }
    const Prefix place = block_prefix(staying);
    int to = kept + place.before;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (rows[k] == NONE) continue;
      problem.active[to] = rows[k];
      problem.marks[to++] = marks[k];
    }
    kept += place.total;
  }
  if (thread() != 0) return;
  problem.state.active = kept;
  problem.state.departures = departure + 1;
}

// Calls visit(position, mark) for this thread's stretch of the rows of one tile, in their order.
template <class Visit>
DEVICE void visit_marks(const Problem& problem, int tile, Visit visit) {
  const int active = static_cast<int>(problem.state.active);
  const int quads = parts_of(active, 4);
  const int stretch = parts_of(quads, THREADS);
  const int end = least(stretch * (thread() + 1), quads);
  const auto* marks = reinterpret_cast<const Four<unsigned>*>(problem.marks);
#pragma unroll 4
  for (int quad = stretch * thread(); quad < end; ++quad) {
    const Four<unsigned> four = marks[quad];
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      const Mark mark{four.at[k]};
      if (4 * quad + k < active && mark.tile() == tile) visit(4 * quad + k, mark);
    }
  }
}

// The best few of a list are those below a rank, and the first few that have it.
struct Cut {
  int rank;
  int ties;
  int taken;
};

// Top-k from the counts of the ranks, without a sort.
DEVICE Cut cut_at(const int* counts, int ranks, int wanted) {
  __shared__ Cut found;
  const int first = ranks / THREADS * thread();
  int own = 0;
  for (int rank = first; rank < first + ranks / THREADS; ++rank) own += counts[rank];
  const Prefix place = block_prefix(own);
  if (place.before <= wanted && wanted < place.before + own) {
    int below = place.before;
    int rank = first;
    for (; below + counts[rank] <= wanted; ++rank) below += counts[rank];
    found = {rank, wanted - below, wanted};
  }
  __syncthreads();
  return place.total <= wanted ? Cut{ranks, 0, place.total} : found;
}

DEVICE void clear(int* counts) {
  for (int k = thread(); k < DISTANCE_RANKS; k += THREADS) counts[k] = 0;
  __syncthreads();
}

// One block for each tile.
KERNEL choose_tiles(const Order* orders) {
  static_assert(DISTANCE_RANKS == 2 * VIOLATION_RANKS);
  __shared__ int counts[DISTANCE_RANKS];
  const Problem& problem = *orders[blockIdx.y].problem;
  const int index = blockIdx.x;
  if (index >= problem.state.tiles) return;
  Tile& tile = problem.tiles[index];
  const auto admit = [&](int at, int variable) {
    tile.variables[at] = variable;
    tile.points[at] = problem.points[row_of(problem, variable)];
  };
  const int* pair = worst_pair(problem);
  const int reserved =
      index == 0 && pair[0] != NONE && pair[1] != NONE && pair[0] != pair[1] ? 2 : 0;
  if (thread() < reserved) admit(thread(), pair[thread()]);
  const int room = problem.tile_size - reserved;

  clear(counts);
  int seen = 0;
  visit_marks(problem, index, [&](int, Mark mark) {
    ++seen;
    if (mark.violation() != IDLE)
      atomicAdd(&counts[mark.falls() * VIOLATION_RANKS + mark.violation()], 1);
  });
  const bool all_fit = block_prefix(seen).total <= room;
  const Cut rising = cut_at(counts, VIOLATION_RANKS, room / WORST_SHARE);
  const Cut falling = cut_at(counts + VIOLATION_RANKS, VIOLATION_RANKS, room / WORST_SHARE);
  const auto past_cut = [&](Mark mark) {
    return mark.violation() == IDLE
               ? 1
               : mark.violation() - (mark.falls() ? falling.rank : rising.rank);
  };

  clear(counts);
  visit_marks(problem, index, [&](int, Mark mark) {
    if (past_cut(mark) >= 0) atomicAdd(&counts[mark.distance()], 1);
  });
  __syncthreads();
  const Cut near = cut_at(counts, DISTANCE_RANKS, room - rising.taken - falling.taken);

  // Claim 0 is sure of a place. Claims 1 to 3 are ties at the three cuts, and 4 is none.
  const auto claim_of = [&](Mark mark) {
    if (all_fit || past_cut(mark) < 0 || mark.distance() < near.rank) return 0;
    if (past_cut(mark) == 0) return mark.falls() ? 2 : 1;
    return mark.distance() == near.rank ? 3 : 4;
  };
  int claims[4] = {};
  visit_marks(problem, index, [&](int, Mark mark) {
#pragma unroll
    for (int k = 0; k < 4; ++k) claims[k] += claim_of(mark) == k;
  });
  int places[4] = {room, rising.ties, falling.ties, near.ties};  // that are left for this thread
  int to = reserved;
  int size = reserved;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    const Prefix claimed = block_prefix(claims[k]);
    to += least(claimed.before, places[k]);
    size += least(claimed.total, places[k]);
    places[k] -= claimed.before;
  }
  visit_marks(problem, index, [&](int position, Mark mark) {
    bool enters = false;
#pragma unroll
    for (int k = 0; k < 4; ++k) enters |= claim_of(mark) == k && places[k]-- > 0;
    if (enters) tile.variables[to++] = position;
  });
  __syncthreads();
  for (int at = reserved + thread(); at < size; at += THREADS) {
    admit(at, mover_of(problem, problem.active[tile.variables[at]]).variable);
  }
  if (thread() == 0) tile.size = size;
}
