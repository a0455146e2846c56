#include "smo/rows.hpp"

namespace svmcore {

std::vector<InnerResult> Rows::solve_tiles(const TileRound& round, Team& team) {
  const Index count = std::ssize(round.sets);
  const Index threads = std::min(count, team.size());
  if (std::ssize(tiles_) < threads) tiles_.resize(threads);
  std::vector<InnerResult> results(count);
  std::atomic<Index> next{0};
  team.run(threads, [&](Index thread) {
    Tile& tile = tiles_[thread];
    for (Index k = next++; k < count; k = next++) {
      fill_tile(round.sets[k].variables, tile);
      results[k] = solve_tile(round.problem, round.values, round.sets[k], round.extremes, tile,
                              round.limits[k], team);
    }
  });
  return results;
}

}  // namespace svmcore
