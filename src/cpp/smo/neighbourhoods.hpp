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
  struct Wanted {
    Index size;      // of each set, roughly
    Index anchors;   // for the next round, at most
    double settled;  // a variable this near to the level is no anchor
  };

  Neighbourhoods(Rows& rows, Team& team) : rows_(rows), team_(team) {}

  // How many of the worst violators of all rows `choose` uses.
  static Index global_violators(Index anchors);

  // Variables of the next round. There are none until `choose` has run.
  const std::vector<Index>& anchors() const { return anchors_; }
  void forget_anchors() { anchors_.clear(); }

  // A set for each anchor, from a survey around them. Then it picks the next anchors.
  std::vector<WorkingSet> choose(const Survey& survey, const Wanted& wanted, Picker& picker);

 private:
  void gather_violators(const Violators& worst, Index count);
  double similarity(Index violator, Index other);
  void distribute_violators(std::vector<WorkingSet>& sets, Picker& picker);
  std::vector<Index> next_anchors(double level, double settled, Index wanted);

  Rows& rows_;
  Team& team_;
  std::vector<Index> anchors_;
  std::vector<Candidate> violators_;  // the anchors, then the worst violators
  Tile kernel_;                       // between them
};

}  // namespace svmcore
