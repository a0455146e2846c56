#pragma once

#include "smo/neighbourhoods.hpp"

namespace svmcore {

// Bounds on the variables of a tile.
struct TileLimits {
  Index least = 128;
  Index most = 1536;
  Index whole = 2048;  // up to this many active rows may form one tile
};

// The variables that a round has moved, with their values and gradients from before.
struct Moves {
  std::vector<Index> variables;
  std::vector<double> values;
  std::vector<double> gradients;
};

// Decides what each round works on.
class WorkingSets {
 public:
  enum class Kind : std::uint8_t { all_active_rows, worst_violators, neighbourhoods };

  // The caller keeps `values` current.
  WorkingSets(const Problem& problem, Doubles values, Rows& rows, const TileLimits& limits);

  // Plans the next round, and surveys the rows for it.
  Extremes find_violators();
  Kind kind() const { return kind_; }
  bool may_shrink() const;

  // At most `most` disjoint sets, of which one at least has a gap well above `target`.
  std::vector<WorkingSet> choose(double target, Index most);
  void record(const std::vector<WorkingSet>& sets, Moves moves);

 private:
  bool is_free(Index variable, double value) const;
  bool wants_neighbourhoods(Index size) const;
  void plan();
  Query query() const;
  void check_joint_step();
  WorkingSet of_worst_violators();
  double gap_of(const WorkingSet& set) const;

  const Problem& problem_;
  Doubles values_;
  Rows& rows_;
  TileLimits limits_;
  Picker picker_;
  Neighbourhoods neighbourhoods_;

  Kind kind_ = Kind::worst_violators;
  Index size_ = 0;
  Survey survey_;
  std::vector<Index> kept_;  // free variables of the last set
  Moves joint_step_;         // of a round with several tiles

  Index active_ = 0;
  Index free_ = 0;
  Index repeated_moves_ = 0;  // of variables that were free already
  double work_on_active_ = 0;
  double recently_moved_;  // in one tile
};

}  // namespace svmcore
