#include "smo/neighbourhoods.hpp"

#include "base/shared_loops.hpp"
#include "base/tuning.hpp"

namespace svmcore {

void Neighbourhoods::gather_violators(const Violators& worst, Index count) {
  violators_.clear();
  for (const Index anchor : anchors_) violators_.push_back({anchor, 0});
  std::vector<Index> variables = anchors_;
  worst.worst_first([&](const Candidate& candidate) {
    violators_.push_back(candidate);
    variables.push_back(candidate.variable);
    return std::ssize(violators_) < std::ssize(anchors_) + count;
  });
  rows_.fill_tile(variables, kernel_);
}

double Neighbourhoods::similarity(Index violator, Index other) {
  return kernel_.at(violator, other) / kernel_.at(violator, violator);
}

// Violators from elsewhere tie a tile to the level of the whole problem. Each joins the tile of the
// one that it is most like, because two tiles that mend the same spot would overshoot.
void Neighbourhoods::distribute_violators(std::vector<WorkingSet>& sets, Picker& picker) {
  const Index count = std::ssize(sets);
  const Index all = std::ssize(violators_);
  std::vector<Index> set_of = index_range(0, count);  // by violator
  for (Index k = count; k < all; ++k) set_of.push_back(picker.set_of(violators_[k].variable));
  std::vector<Index> closest(all, 0);  // among those that have a set before it gets one
  for_each_index(all, 2 * static_cast<double>(all), team_, [&](Index violator) {
    if (set_of[violator] >= 0) return;
    double largest = kernel_.at(violator, 0);
    for (Index other = 1; other < all; ++other) {
      const double value = kernel_.at(violator, other);
      if (!(value > largest) || (other >= violator && set_of[other] < 0)) continue;
      largest = value;
      closest[violator] = other;
    }
  });
  for (Index violator = count, unrelated = 0; violator < all; ++violator) {
    if (set_of[violator] >= 0) continue;
    // In twos, since violators that can rise and that can fall take turns.
    set_of[violator] = similarity(violator, closest[violator]) > kTuning.neighbourhoods.interacting
                           ? set_of[closest[violator]]
                           : unrelated++ / 2 % count;
    picker.admit(sets[set_of[violator]], violators_[violator]);
  }
}

// They lie far from each other and, as far as can be, from this round's anchors, whose
// surroundings are about to change. Picked a round ahead, they reach a cluster with the changes.
std::vector<Index> Neighbourhoods::next_anchors(double level, double settled, Index wanted) {
  const Index present = std::ssize(anchors_);
  std::vector<Index> picked;
  for (const std::vector<Index>& avoided : {index_range(0, present), index_range(0, 0)}) {
    for (Index k = present; k < std::ssize(violators_) && std::ssize(picked) < wanted; ++k) {
      const auto is_near = [&](Index other) {
        return !(similarity(k, other) < kTuning.neighbourhoods.independent);
      };
      if (std::abs(violators_[k].gradient - level) > settled &&
          std::ranges::none_of(picked, is_near) && std::ranges::none_of(avoided, is_near)) {
        picked.push_back(k);
      }
    }
  }
  for (Index& anchor : picked) anchor = violators_[anchor].variable;
  return picked;
}

Index Neighbourhoods::global_violators(Index anchors) {
  const NeighbourhoodTuning& tuning = kTuning.neighbourhoods;
  return tuning.violators_per_anchor * std::max(anchors, tuning.fewest);
}

std::vector<WorkingSet> Neighbourhoods::choose(const Survey& survey, const Wanted& wanted,
                                               Picker& picker) {
  gather_violators(survey.worst, global_violators(wanted.anchors));
  std::vector<WorkingSet> sets(anchors_.size());
  // No two anchors share a row, so their sets can be filled side by side.
  team_.run(std::ssize(sets),
            [&](Index k) { picker.fill(sets[k], survey.near[k], wanted.size, k); });
  if (!sets.empty()) distribute_violators(sets, picker);
  for (const WorkingSet& set : sets) picker.release(set);
  anchors_ = next_anchors(survey.worst.extremes().level(0), wanted.settled, wanted.anchors);
  return sets;
}

}  // namespace svmcore
