// The gradients of a problem, and their extremes. In all kernels of a round, row y of the grid
// works on the problem of order y.

DEVICE int groups_of(const Problem& problem) { return problem.group == nullptr ? 1 : 2; }
DEVICE int group_of(const Problem& problem, int v) {
  return problem.group == nullptr ? 0 : problem.group[v];
}
DEVICE int row_of(const Problem& problem, int v) { return v < problem.rows ? v : v - problem.rows; }
DEVICE double ridge_of(const Problem& problem, int v) {
  return problem.ridge == nullptr ? 0 : problem.ridge[v];
}
DEVICE double gradient_of(const Problem& problem, int v) {
  return problem.sums[row_of(problem, v)] +
         (problem.linear[v] + ridge_of(problem, v) * problem.values[v]);
}

// As Extremes in src/cpp/smo/problem.hpp.
DEVICE double gap_of(const Outcome& state, int group) {
  return fmax(state.highest[group] - state.lowest[group], 0.0);
}
DEVICE double gap_of(const Outcome& state) { return fmax(gap_of(state, 0), gap_of(state, 1)); }
DEVICE double level_of(const Outcome& state, int group) {
  const bool has_low = state.lowest[group] < infinity();
  const bool has_high = state.highest[group] > -infinity();
  if (has_low && has_high) return state.lowest[group] / 2 + state.highest[group] / 2;
  return has_low ? state.lowest[group] : (has_high ? state.highest[group] : 0.0);
}

DEVICE int runs_of(const Problem& problem) {
  return least(parts_of(static_cast<int>(problem.state.active), WARP), MOST_RUNS);
}

// A warp finds the worst violators of each run of active rows.
KERNEL survey_runs(const Order* orders) {
  const Problem& problem = *orders[blockIdx.y].problem;
  const int runs = runs_of(problem);
  for (int run = blockIdx.x * WARPS + warp(); run < runs; run += gridDim.x * WARPS) {
    Least lists[4] = {no_least(), no_least(), no_least(), no_least()};
    const Count end = problem.state.active * (run + 1) / runs;
#pragma unroll 4
    for (Count at = problem.state.active * run / runs + lane(); at < end; at += WARP) {
      for (int v = problem.active[at]; v < problem.variables; v += problem.rows) {
        const double gradient = gradient_of(problem, v);
        const bool rises = problem.values[v] < problem.upper[v];
        const bool falls = problem.values[v] > problem.lower[v];
#pragma unroll
        for (int group = 0; group < 2; ++group) {
          if (group != group_of(problem, v)) continue;
          if (rises) lists[2 * group].offer(gradient, v);
          if (falls) lists[2 * group + 1].offer(-gradient, v);
        }
      }
    }
#pragma unroll
    for (int list = 0; list < 4; ++list) {
      if (list >= 2 * groups_of(problem)) continue;
      const Least worst = warp_least(lists[list]);
      if (lane() != 0) continue;
      problem.notes->run_scores[list][run] = worst.score;
      problem.notes->run_variables[list][run] = worst.index;
    }
  }
}

KERNEL report(const Order* orders, Outcome* outcomes) {
  static_assert(MOST_RUNS == THREADS);
  Problem& problem = *orders[blockIdx.y].problem;
  Notes& notes = *problem.notes;
  const bool has_run = thread() < runs_of(problem);
  for (int list = 0; list < 4; ++list) {
    Least worst = no_least();
    if (list < 2 * groups_of(problem)) {
      if (has_run) worst = {notes.run_scores[list][thread()], notes.run_variables[list][thread()]};
      worst = block_least(worst);
    }
    if (thread() != 0) continue;
    notes.worst_variables[list] = worst.index;
    if (list % 2 == 0) problem.state.lowest[list / 2] = worst.score;
    if (list % 2 == 1) problem.state.highest[list / 2] = -worst.score;
  }
  if (thread() == 0) outcomes[blockIdx.y] = problem.state;
}
