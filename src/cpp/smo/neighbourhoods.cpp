#include "smo/neighbourhoods.hpp"

#include "base/tuning.hpp"

namespace svmcore {

void Neighbourhoods::gather_violators(const Violators& worst) {
  violators_.clear();
  for (const Index anchor : anchors_) violators_.push_back({anchor, 0});
  std::vector<Index> variables = anchors_;
  worst.worst_first([&](const Candidate& candidate) {
    violators_.push_back(candidate);
    variables.push_back(candidate.variable);
    return std::ssize(violators_) < std::ssize(anchors_) + kTuning.neighbourhoods.global_violators;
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
  std::vector<Index> set_of = index_range(0, count);  // by violator
  for (Index violator = count, unrelated = 0; violator < std::ssize(violators_); ++violator) {
    Index closest = 0;
    for (Index other = 1; other < violator; ++other) {
      if (similarity(violator, other) > similarity(violator, closest)) closest = other;
    }
    // In twos, since violators that can rise and that can fall take turns.
    set_of.push_back(similarity(violator, closest) > kTuning.neighbourhoods.interacting
                         ? set_of[closest]
                         : unrelated++ / 2 % count);
    picker.admit(sets[set_of.back()], violators_[violator]);
  }
}

// They lie far from each other and, as far as can be, from this round's anchors, whose
// surroundings are about to change. Picked a round ahead, they reach a cluster with the changes.
std::vector<Index> Neighbourhoods::next_anchors(double level, double settled) {
  const Index present = std::ssize(anchors_);
  const Index wanted = rounds_with_one_anchor_ > 0 ? 1 : kTuning.neighbourhoods.most;
  rounds_with_one_anchor_ = std::max<Index>(rounds_with_one_anchor_ - 1, 0);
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

std::vector<WorkingSet> Neighbourhoods::choose(const Survey& survey, Index size, double settled,
                                               Picker& picker) {
  gather_violators(survey.worst);
  std::vector<WorkingSet> sets(anchors_.size());
  for (Index k = 0; k < std::ssize(sets); ++k) picker.fill(sets[k], survey.near[k], size);
  if (!sets.empty()) distribute_violators(sets, picker);
  for (const WorkingSet& set : sets) picker.release(set);
  std::erase_if(sets, [](const WorkingSet& set) { return set.variables.empty(); });
  anchors_ = next_anchors(survey.worst.extremes().level(0), settled);
  return sets;
}

// The objective has fallen by minus the mean of the two slopes. One tile leaves the slope at zero
// or below; tiles that interact may push it above. Each time that they push it far, rounds keep to
// one anchor for twice as long. So almost all rounds gain, and the fit converges.
void Neighbourhoods::check_overshoot(double before, double after) {
  if (after > kTuning.neighbourhoods.overshoot * std::abs(before))
    rounds_with_one_anchor_ = Index{1} << overshoots_++;
}

}  // namespace svmcore
