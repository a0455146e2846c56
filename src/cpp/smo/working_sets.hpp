#pragma once

#include "smo/first_pass.hpp"
#include "smo/joint_step.hpp"
#include "smo/neighbourhoods.hpp"

namespace svmcore {

// Bounds on the variables of a tile.
struct TileLimits {
  Index least = 128;
  Index most = 1536;
  Index whole = 2048;  // up to this many active rows may form one tile
};

// For a problem that is known to have few support vectors.
inline constexpr TileLimits kSmallTiles{.least = 48, .most = 128, .whole = 256};

// Decides what each round works on.
class WorkingSets {
 public:
  enum class Kind : std::uint8_t {
    all_active_rows,
    sample,
    worst_violators,
    local_pairs,
    neighbourhoods
  };

  // The caller keeps `values` current.
  WorkingSets(const Problem& problem, Doubles values, Rows& rows, const TileLimits& limits,
              Team& team);

  // Plans the next round, and surveys the rows for it.
  Extremes find_violators();
  // Values to go back to before the next survey, if the last one showed that tiles had overshot.
  JointStep::Retreat retreat();
  Kind kind() const { return kind_; }
  bool may_shrink() const;

  // At most `most` disjoint sets, of which one at least has a gap well above `target`.
  std::vector<WorkingSet> choose(double target, Index most);
  // Says that the values have changed outside a round.
  void restart();
  Index free_variables() const { return free_; }
  void record(const std::vector<WorkingSet>& sets, Moves moves);

 private:
  bool wants_neighbourhoods(Index size) const;
  void plan();
  Query query() const;
  Index anchors_wanted() const;
  void admit_local_pairs(WorkingSet& set, double target);
  WorkingSet single_set(double target);
  void over_relax(WorkingSet& set) const;
  double gap_of(const WorkingSet& set) const;

  const Problem& problem_;
  Doubles values_;
  Rows& rows_;
  TileLimits limits_;
  Team& team_;
  Picker picker_;
  FirstPass first_pass_;
  Neighbourhoods neighbourhoods_;

  Kind kind_ = Kind::worst_violators;
  Index size_ = 0;
  Sample sample_;
  Survey survey_;
  std::vector<Index> kept_;  // free variables of the last set
  JointStep joint_step_;

  Index active_ = 0;
  Index free_ = 0;
  Index repeated_moves_ = 0;  // of variables that were free already
  double work_on_active_ = 0;
  bool crowded_ = false;
  double recently_free_ = 0;  // the share of such moves
  double recently_moved_;     // in one tile
};

}  // namespace svmcore
