#pragma once

#include "base/team.hpp"
#include "data/axes.hpp"

namespace svmcore {

// An order of rows in which neighbours are close in space: the leaves of a k-d tree, left to right.
// Each node is cut in the middle of its widest feature, which separates one-hot columns first.
class LocalityTree {
 public:
  LocalityTree(const Axes& axes, Indices rows, Team& team);

  // Where rows[member] stands in the order.
  Index rank(Index member) const { return rank_[member]; }
  std::vector<Index> ranks_of(Indices members) const { return take(rank_, members); }
  // All members, in the order.
  std::vector<Index> order() const;

  // Cuts a rising list of ranks into runs of at most `longest`, each as compact as the tree can
  // make it. Returns the boundaries, from 0 to the list's length.
  std::vector<Index> cut(Indices ranks, Index longest) const;

  // For a rising list of ranks, the depth of the node that parts item k from item k - 1.
  std::vector<std::uint8_t> partings(Indices ranks) const;
  // Where the tree divides items [begin, end) of that list in two. There are at least two.
  static Index middle(const std::vector<std::uint8_t>& partings, Index begin, Index end);

 private:
  // The depth of the node that was cut between leaves l - 1 and l is depth_[l]: this is the tree.
  std::vector<std::uint8_t> depth_;
  std::vector<std::uint32_t> leaf_of_;  // by rank
  std::vector<Index> rank_;
};

}  // namespace svmcore
