// The joint step. Tile t has found a move d_t as if the others stood still. Any sum of x_t d_t with
// 0 <= x <= 1 is feasible, and changes the objective by
//
//   s'x + x'H x / 2,  where s_t = g'd_t and H_st = d_s'(K + D) d_t.
//
// Coordinate descent minimises that. If the best tile alone does better, only its move is made. So
// every round descends at least as far as the tile with the most violating pair would alone.

constexpr int SWEEPS = 8;
constexpr double NEARLY_WHOLE = 0.95;  // only a whole move takes variables to their bounds
// Anchors move apart if the joint step gains less than this share of what the tiles promised, and
// otherwise closer, so that the number of tiles suits the kernel and the stage of the fit.
constexpr double LEAST_EFFICIENCY = 0.7;
constexpr double WIDER = 1.25;
constexpr double CLOSER = 1.1;
static_assert(MOST_TILES == WARP);

using Couplings = double[MOST_TILES][MOST_TILES + 1];

DEVICE void gather_couplings(const Problem& problem, int tiles, Couplings& couplings) {
  for (int entry = thread(); entry < tiles * tiles; entry += THREADS) {
    const int s = entry / tiles;
    const int t = entry % tiles;
    const Tile& later = problem.tiles[greatest(s, t)];
    double sum = s == t ? later.curvature : 0;
    for (int k = 0; s != t && k < parts_of(later.moved, SIDE); ++k)
      sum += later.crossed[least(s, t)][k];
    couplings[s][t] = sum;
  }
  __syncthreads();
}

// For one warp. Lane t returns x_t.
DEVICE double weigh_moves(Problem& problem, int tiles, const Couplings& couplings) {
  const bool moves = lane() < tiles && problem.tiles[lane()].moved > 0;
  const double slope = moves ? problem.tiles[lane()].slope : 0;
  const double curvature = moves ? couplings[lane()][lane()] : 0;
  const double inverse = 1 / curvature;
  double x = 0;
  double pull = slope;  // s + H x
  for (int turn = 0; turn < SWEEPS * tiles; ++turn) {
    const int t = turn % tiles;
    double wanted = curvature > 0 ? fmax(x - pull * inverse, 0.0) : (pull < 0 ? 1 : 0);
    if (wanted > NEARLY_WHOLE) wanted = 1;
    const double change = __shfl_sync(ALL_LANES, wanted - x, t);
    if (lane() == t) x = wanted;
    if (moves) pull += couplings[lane()][t] * change;
  }
  const double alone = slope + curvature / 2;
  const double joint = warp_sum(x * (slope + pull) / 2);
  const double promised = warp_sum(alone);
  const bool several = warp_sum(moves) > 1;
  const Least best = warp_least(moves ? Least{fmin(alone, infinity()), lane()} : no_least());

  if (lane() == 0 && several && !(joint < LEAST_EFFICIENCY * promised)) {
    problem.state.spacing *= WIDER;
  } else if (lane() == 0 && problem.notes->wants_more_anchors != 0) {
    problem.state.spacing /= CLOSER;
  }
  return several && joint < best.score ? x : lane() == best.index;
}

KERNEL combine_moves(const Order* orders) {
  __shared__ Couplings couplings;
  __shared__ double shares[MOST_TILES];
  Problem& problem = *orders[blockIdx.y].problem;
  const int tiles = static_cast<int>(problem.state.tiles);
  gather_couplings(problem, tiles, couplings);
  if (warp() == 0) shares[lane()] = weigh_moves(problem, tiles, couplings);
  __syncthreads();

  double mass = 0;
  double squares = 0;
  int nonzeros = 0;
  int moved = 0;
  int sources = 0;
  Count steps = 0;
  Count longest_steps = 0;
  for (int t = 0; t < tiles; ++t) {
    const Tile& tile = problem.tiles[t];
    steps += tile.steps;
    longest_steps = greatest(longest_steps, tile.steps);
    if (shares[t] == 0) continue;
    for (int k = thread(); k < tile.moved; k += THREADS) {
      const int v = tile.moved_variables[k];
      const double from = problem.values[v];
      const double between =
          fmin(fmax(from + shares[t] * tile.amounts[k], problem.lower[v]), problem.upper[v]);
      const double to = shares[t] == 1 ? tile.new_values[k] : between;
      problem.values[v] = to;
      problem.source_points[sources + k] = tile.moved_points[k];
      problem.source_amounts[sources + k] = to - from;
      mass += fabs(to) - fabs(from);
      squares += to * to - from * from;
      nonzeros += (to != 0) - (from != 0);
      moved += to != from;
    }
    sources += tile.moved;
  }
  mass = block_sum(mass);
  squares = block_sum(squares);
  nonzeros = block_prefix(nonzeros).total;
  moved = block_prefix(moved).total;
  if (thread() != 0) return;
  problem.notes->sources = sources;
  problem.state.steps = steps;
  problem.state.longest_steps = longest_steps;
  problem.state.moved = moved;
  problem.state.mass = mass;
  problem.state.squares = squares;
  problem.state.nonzeros = nonzeros;
}
