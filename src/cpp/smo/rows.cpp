#include "smo/rows.hpp"

namespace svmcore {

std::vector<InnerResult> Rows::solve_tiles(const TileRound& round, Team& team) {
  std::vector<InnerResult> results(round.sets.size());
  std::mutex mutex;
  team.run(std::ssize(results), [&](Index k) {
    Tile tile;
    if (const std::scoped_lock lock(mutex); !idle_tiles_.empty()) {
      tile = std::move(idle_tiles_.back());
      idle_tiles_.pop_back();
    }
    fill_tile(round.sets[k].variables, tile);
    results[k] = solve_tile(round.problem, round.values, round.sets[k], round.extremes, tile,
                            round.limits[k], team);
    const std::scoped_lock lock(mutex);
    idle_tiles_.push_back(std::move(tile));
  });
  return results;
}

}  // namespace svmcore
