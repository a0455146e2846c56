#include "smo/neighbourhoods.hpp"

namespace svmcore {
namespace {

constexpr Index kMostAnchors = 4;
// Kernel values, beside the diagonal.
constexpr double kRelated = 1e-2;
constexpr double kStrangers = 1e-4;
constexpr double kOvershoot = 0.5;

}  // namespace

void Neighbourhoods::find_leaders(const Violators& worst) {
  leaders_.clear();
  for (const Index anchor : anchors_) leaders_.push_back({anchor, 0});
  std::vector<Index> variables = anchors_;
  worst.worst_first([&](const Candidate& candidate) {
    leaders_.push_back(candidate);
    variables.push_back(candidate.variable);
    return std::ssize(leaders_) < std::ssize(anchors_) + kLeaders;
  });
  rows_.fill_tile(variables, between_leaders_);
}

double Neighbourhoods::likeness(Index leader, Index other) {
  return between_leaders_.at(leader, other) / between_leaders_.at(leader, leader);
}

// Leaders from elsewhere tie a tile to the level of the whole problem. Each joins the tile of the
// one that it is most like, because two tiles that mend the same spot would overshoot.
void Neighbourhoods::deal_leaders(std::vector<WorkingSet>& sets, Picker& picker) {
  const Index count = std::ssize(sets);
  std::vector<Index> set_of = index_range(0, count);  // by leader
  for (Index leader = count, dealt = 0; leader < std::ssize(leaders_); ++leader) {
    Index closest = 0;
    for (Index other = 1; other < leader; ++other) {
      if (likeness(leader, other) > likeness(leader, closest)) closest = other;
    }
    // In twos, since risers and fallers take turns.
    set_of.push_back(likeness(leader, closest) > kRelated ? set_of[closest] : dealt++ / 2 % count);
    picker.admit(sets[set_of.back()], leaders_[leader]);
  }
}

// They are strangers to each other and, as far as can be, to this round's anchors, whose
// surroundings are about to change. Picked a round ahead, they reach a cluster with the changes.
std::vector<Index> Neighbourhoods::next_anchors(double level, double settled) {
  const Index present = std::ssize(anchors_);
  const Index wanted = rounds_with_one_anchor_ > 0 ? 1 : kMostAnchors;
  rounds_with_one_anchor_ = std::max<Index>(rounds_with_one_anchor_ - 1, 0);
  std::vector<Index> picked;
  for (const std::vector<Index>& avoided : {index_range(0, present), index_range(0, 0)}) {
    for (Index k = present; k < std::ssize(leaders_) && std::ssize(picked) < wanted; ++k) {
      const auto is_near = [&](Index other) { return !(likeness(k, other) < kStrangers); };
      if (std::abs(leaders_[k].gradient - level) > settled &&
          std::ranges::none_of(picked, is_near) && std::ranges::none_of(avoided, is_near)) {
        picked.push_back(k);
      }
    }
  }
  for (Index& anchor : picked) anchor = leaders_[anchor].variable;
  return picked;
}

std::vector<WorkingSet> Neighbourhoods::choose(const Survey& survey, Index size, double settled,
                                               Picker& picker) {
  find_leaders(survey.worst);
  std::vector<WorkingSet> sets(anchors_.size());
  for (Index k = 0; k < std::ssize(sets); ++k) picker.fill(sets[k], survey.near[k], size);
  if (!sets.empty()) deal_leaders(sets, picker);
  for (const WorkingSet& set : sets) picker.release(set);
  std::erase_if(sets, [](const WorkingSet& set) { return set.variables.empty(); });
  anchors_ = next_anchors(survey.worst.extremes().level(0), settled);
  return sets;
}

// The objective has fallen by minus the mean of the two slopes. One tile leaves the slope at zero
// or below; tiles that interact may push it above. Each time that they push it far, rounds keep to
// one anchor for twice as long. So almost all rounds gain, and the fit converges.
void Neighbourhoods::judge(double before, double after) {
  if (after > kOvershoot * std::abs(before)) rounds_with_one_anchor_ = Index{1} << overshoots_++;
}

}  // namespace svmcore
