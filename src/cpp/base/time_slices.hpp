#pragma once

#include "base/monitor.hpp"
#include "base/team.hpp"

namespace svmcore {

// Many problems under one deadline. Each first gets an equal share of the time that is left. Those
// that need more then take turns until they are done or the time is gone. Their shares double with
// every turn, so that the cost of resuming cannot eat all of them.
struct TimeSlices {
  double deadline = kInfinity;  // on the monitor's clock
  Index lanes = 1;              // problems side by side; other threads join the loops inside them
  // Whether `next` should follow `previous` on the same thread. Optional.
  std::function<bool(Index previous, Index next)> belong_together;

  // solve(problem, its deadline) goes on from where the problem stood, and returns false if it ran
  // out of time. Every problem is called at least once, in the given order, even with no time left.
  void run(std::vector<Index> waiting, Monitor& monitor, Team& team,
           const std::function<bool(Index, double)>& solve) const {
    for (double shares = 1; !waiting.empty(); shares *= 2) {
      waiting = take_turns(waiting, shares, monitor, team, solve);
      if (monitor.seconds() >= deadline) return;
    }
  }

 private:
  // Returns the problems that are still unfinished.
  std::vector<Index> take_turns(Indices waiting, double shares, Monitor& monitor, Team& team,
                                const std::function<bool(Index, double)>& solve) const {
    const Index count = std::ssize(waiting);
    std::vector<Index> batches;  // where each begins
    for (Index k = 0; k < count; ++k) {
      if (k == 0 || !belong_together || !belong_together(waiting[k - 1], waiting[k])) {
        batches.push_back(k);
      }
    }
    const Index used = std::clamp<Index>(lanes, 1, std::min(team.size(), std::ssize(batches)));
    batches.push_back(count);
    std::vector<Index> unfinished(count, -1);
    std::atomic<Index> next{0};
    std::atomic<Index> unstarted{count};
    team.run(used, [&](Index) {
      for (Index batch = next++; batch + 1 < std::ssize(batches); batch = next++) {
        for (Index k = batches[batch]; k < batches[batch + 1]; ++k) {
          team.checkpoint();
          const double now = monitor.seconds();
          const double part = shares * static_cast<double>(used) / static_cast<double>(unstarted--);
          if (solve(waiting[k], part < 1 ? now + part * (deadline - now) : deadline)) {
            monitor.record_problem_done();
          } else {
            unfinished[k] = waiting[k];
          }
        }
      }
    });
    std::erase(unfinished, -1);
    return unfinished;
  }
};

}  // namespace svmcore
