#pragma once

#include "base/scheme.hpp"
#include "predict/expansion.hpp"

namespace svmcore {

// Settles votes without most of the pairs. A class that beats all others has won, and to show that
// takes only its own pairs, and the support vectors of those.
//
// A few vectors of each class give a first guess. A class that is beaten hands the query on to the
// rival that beat it most clearly.
class Duels {
 public:
  Duels(const Support& support, const Scheme& scheme, Team& team);

  // About what a query costs, in cycles.
  double cycles() const;

  // For each of the `picked` queries whose winner is sure, it writes the sums of that class's pairs
  // to out[query][function], and zeros for the other pairs. It returns the other queries.
  std::vector<Index> settle(const Inputs& queries, Indices picked, Doubles intercepts, double* out,
                            Team& team) const;

 private:
  static constexpr Index kUnsure = -1;

  Expansion challenge_of(Index champion) const;
  Expansion prototypes() const;
  void guess(const Inputs& queries, Indices picked, Index* champions, Team& team) const;
  void challenge(Index champion, const Inputs& queries, Indices picked, Doubles intercepts,
                 double* out, Index* champions, Team& team) const;
  const Part& part_of(Index own, Index rival) const { return *parts_[own * classes_ + rival]; }

  const Support& support_;
  Index classes_;
  Index functions_;
  std::vector<const Part*> parts_;  // [own][rival]
  std::vector<std::vector<Index>> prototypes_of_;
  Expansion prototypes_;               // an output for each class: the mean value of its prototypes
  std::vector<double> offsets_;        // half the squared length of each such mean
  std::vector<Expansion> challenges_;  // by class; an output for each rival, and then the sizes
};

}  // namespace svmcore
