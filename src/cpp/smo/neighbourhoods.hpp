#pragma once

#include "smo/picker.hpp"

namespace svmcore {

// Working sets for problems with one group, and far more free variables than a tile can hold.
//
// The worst violators then lie all over the space, and a tile of them leaves out the neighbours
// that would have to move with them. So each set is taken from the rows around an anchor. The
// anchors lie far apart, and their tiles hardly interact and can be solved side by side.
class Neighbourhoods {
 public:
  explicit Neighbourhoods(Rows& rows) : rows_(rows) {}

  // Variables of the next round. There are none until `choose` has run.
  const std::vector<Index>& anchors() const { return anchors_; }
  void forget_anchors() { anchors_.clear(); }

  // A set of about `size` for each anchor, from a survey around them. Then it picks the next
  // anchors, among the variables that lie more than `settled` from the level.
  std::vector<WorkingSet> choose(const Survey& survey, Index size, double settled, Picker& picker);

  // `before` and `after` are the objective's slopes along the moves of a round of several tiles.
  void check_overshoot(double before, double after);

 private:
  void gather_violators(const Violators& worst);
  double similarity(Index violator, Index other);
  void distribute_violators(std::vector<WorkingSet>& sets, Picker& picker);
  std::vector<Index> next_anchors(double level, double settled);

  Rows& rows_;
  std::vector<Index> anchors_;
  std::vector<Candidate> violators_;  // the anchors, then the worst violators
  Tile kernel_;                       // between them
  Index overshoots_ = 0;
  Index rounds_with_one_anchor_ = 0;
};

}  // namespace svmcore
