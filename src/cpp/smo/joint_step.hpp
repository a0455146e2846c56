#pragma once

#include <cmath>
#include <utility>

#include "base/tuning.hpp"
#include "smo/moves.hpp"

namespace svmcore {

// The safeguard of a round with several tiles, each solved as if the others stood still.
//
// Along their joint step the objective is a parabola, which falls by minus the mean of the slopes
// at its ends. One tile leaves the last slope at zero or below; tiles that interact push it above.
// If they push it far, the next rounds get fewer tiles. If that costs nearly all of the gain, the
// step is cut back to the parabola's lowest point, which by convexity is at least as low as the
// mean of the tiles' own results. So every round descends.
class JointStep {
 public:
  struct Retreat {
    std::vector<Index> variables;
    std::vector<double> values;
  };

  Index tiles_allowed() const { return static_cast<Index>(tiles_allowed_); }
  // Those whose gradients `judge` needs.
  const std::vector<Index>& variables() const { return moves_.variables; }
  void forget() { moves_ = {}; }

  void record(Index tiles, Moves moves) {
    if (tiles > 1) {
      moves_ = std::move(moves);
    } else {
      allow(kTuned.growth_alone);
    }
  }

  // With the gradients after the step. The result is empty if the step stands.
  Retreat judge(const Problem& problem, Doubles gradients, const Extremes& ends) {
    Moves step = std::exchange(moves_, {});
    if (step.variables.empty()) return {};
    const std::array levels{ends.level(0), ends.level(1)};
    double before = 0;
    double after = 0;
    for (Index k = 0; k < step.size(); ++k) {
      const Index v = step.variables[k];
      const double move = step.after[k] - step.before[k];
      before += move * (step.gradients[k] - levels[problem.group_of(v)]);
      after += move * (gradients[k] - levels[problem.group_of(v)]);
    }
    before /= kTuned.over_relaxation;
    allow(after > kTuned.overshoot * std::abs(before) ? kTuned.decline : kTuned.growth);
    if (!(before < 0 && after > -kTuned.ruinous * before)) return {};
    for (Index k = 0; k < step.size(); ++k)
      step.after[k] = std::lerp(step.before[k], step.after[k], before / (before - after));
    return {std::move(step.variables), std::move(step.after)};
  }

 private:
  static constexpr const NeighbourhoodTuning& kTuned = kTuning.neighbourhoods;

  void allow(double factor) {
    tiles_allowed_ = std::clamp(factor * tiles_allowed_, 1.0, static_cast<double>(kTuned.most));
  }

  Moves moves_;
  double tiles_allowed_ = kTuned.fewest;
};

}  // namespace svmcore
