#include "smo/working_sets.hpp"

#include "base/tuning.hpp"

namespace svmcore {
namespace {

Index share_of(Index count, double share) {
  return static_cast<Index>(static_cast<double>(count) * share);
}

}  // namespace

WorkingSets::WorkingSets(const Problem& problem, Doubles values, Rows& rows,
                         const TileLimits& limits, Team& team)
    : problem_(problem),
      values_(values),
      rows_(rows),
      limits_(limits),
      team_(team),
      picker_(problem.variables()),
      first_pass_(rows.has_samples() &&
                  std::ranges::all_of(values, [](double v) { return v == 0; })),
      neighbourhoods_(rows, team),
      recently_moved_(static_cast<double>(limits.most) / 6) {
  restart();
}

void WorkingSets::restart() {
  free_ = 0;
  for (Index v = 0; v < problem_.variables(); ++v) free_ += problem_.is_free(v, values_[v]) ? 1 : 0;
  kept_.clear();
  joint_step_.forget();
  neighbourhoods_.forget_anchors();
}

bool WorkingSets::may_shrink() const {
  return active_ > std::min(kTuning.working_sets.small_problem, limits_.whole);
}

// They pay once free variables have to move again, upset by their neighbours. With two groups they
// do not: a neighbourhood could change its two sums only through the few variables from elsewhere.
bool WorkingSets::wants_neighbourhoods(Index size) const {
  const NeighbourhoodTuning& tuning = kTuning.neighbourhoods;
  return rows_.has_neighbourhoods() && problem_.groups() == 1 &&
         free_ > std::min(tuning.free_per_variable * size, tuning.enough_free) &&
         repeated_moves_ >= share_of(free_, tuning.repeats_per_free) &&
         (!crowded_ || recently_free_ > kTuning.local_pairs.free_share);
}

void WorkingSets::plan() {
  const Index active = rows_.active_rows();
  if (active > active_) work_on_active_ = 0;
  active_ = active;
  const double scale =
      rows_.precision() == Precision::float32 ? 1 : kTuning.working_sets.float64_share;
  const auto rows = static_cast<double>(active);
  // A larger working set needs fewer passes, until its tile costs as much as it saves, or most of
  // its variables stay where they are.
  const double cost = rows_.relative_cost();
  const auto worthwhile = [&](Index most, double per_move) {
    const double size = std::min({cost * rows / kTuning.working_sets.rows_per_variable,
                                  static_cast<double>(most) * scale,
                                  per_move * std::max(cost, 1.0) * recently_moved_});
    return std::max(static_cast<Index>(size), limits_.least);
  };
  const Index near_size = worthwhile(std::min(kTuning.neighbourhoods.largest, limits_.most),
                                     kTuning.neighbourhoods.variables_per_move);
  const Index sample_size =
      std::max(std::min(share_of(active, cost / kTuning.first_pass.rows_per_variable),
                        share_of(limits_.most, scale)),
               limits_.least);

  // One tile for all active rows makes steps cheap, but costs its area. It is made once rounds on
  // these rows have already cost more than that.
  if (!may_shrink() || (active <= share_of(limits_.whole, scale) &&
                        work_on_active_ >= kTuning.working_sets.whole_tile_cost * rows * rows)) {
    kind_ = Kind::all_active_rows;
    size_ = 2 * active;
  } else if (first_pass_.goes_on(active, sample_size)) {
    kind_ = Kind::sample;
    size_ = sample_size;
  } else if (wants_neighbourhoods(near_size)) {
    kind_ = Kind::neighbourhoods;
    size_ = near_size;
  } else {
    const auto room = static_cast<double>(worthwhile(limits_.most, kInfinity));
    crowded_ = crowded_ || (rows_.has_samples() && rows_.has_neighbourhoods() &&
                            kTuning.local_pairs.crowding * recently_moved_ < room);
    kind_ = crowded_ ? Kind::local_pairs : Kind::worst_violators;
    size_ = worthwhile(limits_.most, kTuning.working_sets.variables_per_move);
  }
  if (kind_ != Kind::neighbourhoods) neighbourhoods_.forget_anchors();
  const bool keeps = kind_ != Kind::all_active_rows && neighbourhoods_.anchors().empty();
  kept_.resize(keeps ? std::min(std::ssize(kept_), share_of(size_, kTuning.working_sets.kept_share))
                     : 0);
  const Index sampled = share_of(size_, 1 - kTuning.first_pass.worst_share) - std::ssize(kept_);
  sample_ = kind_ == Kind::sample ? first_pass_.next_sample(sampled) : Sample{};
}

Query WorkingSets::query() const {
  Query query{
      .count = size_, .watched = kept_, .anchors = neighbourhoods_.anchors(), .sample = sample_};
  query.watched.insert(query.watched.end(), joint_step_.variables().begin(),
                       joint_step_.variables().end());
  if (!query.anchors.empty()) {
    const double width = kTuning.neighbourhoods.usually_free * static_cast<double>(active_) /
                         static_cast<double>(free_);
    query.count = Neighbourhoods::global_violators(anchors_wanted()) / 2;
    query.neighbours =
        share_of(size_, std::clamp(width, 1.0, kTuning.neighbourhoods.widest_search));
    query.near_count = size_ / 2;
  } else if (kind_ != Kind::all_active_rows) {
    query.count =
        std::max<Index>(share_of(size_ - std::ssize(kept_), kTuning.working_sets.asked_share), 2);
  }
  if (kind_ == Kind::sample) query.near_count = query.count;
  if (kind_ == Kind::local_pairs) {
    const LocalPairTuning& tuning = kTuning.local_pairs;
    query.local_pairs =
        std::min(share_of(size_, 1 - tuning.worst_share) / 2, active_ / tuning.rows_per_pair) /
        problem_.groups();
  }
  return query;
}

Extremes WorkingSets::find_violators() {
  plan();
  survey_ = rows_.survey(query());
  return survey_.worst.extremes();
}

JointStep::Retreat WorkingSets::retreat() {
  JointStep::Retreat back = joint_step_.judge(
      problem_, Doubles(survey_.watched_gradients).subspan(kept_.size()), survey_.worst.extremes());
  for (Index k = 0; k < std::ssize(back.variables); ++k) {
    const Index v = back.variables[k];
    free_ +=
        (problem_.is_free(v, back.values[k]) ? 1 : 0) - (problem_.is_free(v, values_[v]) ? 1 : 0);
  }
  return back;
}

// Their number follows the problem, and never the threads. Where few independent ones can be found,
// seeking more would only crowd the tiles with the violators that were asked for.
Index WorkingSets::anchors_wanted() const {
  const NeighbourhoodTuning& tuning = kTuning.neighbourhoods;
  const Index sought =
      std::min(free_ / tuning.free_per_anchor, 2 * std::ssize(neighbourhoods_.anchors()));
  return std::min(std::max(sought, tuning.fewest), joint_step_.tiles_allowed());
}

// Where rows are dense beside the kernel's width, the worst violators crowd into one spot, and a
// few of them mend it. Two rows that lie close together and move in opposite directions hardly
// disturb any others, so a tile of such pairs from all over can move nearly all of its variables.
void WorkingSets::admit_local_pairs(WorkingSet& set, double target) {
  for (int group = 0; group < problem_.groups(); ++group) {
    const std::vector<Candidate>& rising = survey_.local_pairs.rising[group];
    const std::vector<Candidate>& falling = survey_.local_pairs.falling[group];
    for (Index k = 0; k < std::ssize(rising) && std::ssize(set.variables) + 2 <= size_; ++k) {
      if (falling[k].gradient - rising[k].gradient <= target) break;
      picker_.admit(set, rising[k]);
      picker_.admit(set, falling[k]);
    }
  }
}

WorkingSet WorkingSets::single_set(double target) {
  WorkingSet set;
  for (Index k = 0; k < std::ssize(kept_); ++k) {
    picker_.admit(set, {kept_[k], survey_.watched_gradients[k]});
  }
  const Index kept = std::ssize(kept_);
  if (kind_ == Kind::sample) {
    picker_.fill(set, survey_.worst, kept + share_of(size_, kTuning.first_pass.worst_share));
    picker_.fill(set, survey_.sampled, size_);
  } else if (kind_ == Kind::local_pairs) {
    picker_.fill(set, survey_.worst,
                 kept + share_of(size_ - kept, kTuning.local_pairs.worst_share));
    admit_local_pairs(set, target);
  }
  if (std::ssize(set.variables) < size_) picker_.fill(set, survey_.worst, size_);
  picker_.release(set);
  // The fresh variables go first, so that the next round keeps those.
  std::ranges::rotate(set.variables, set.variables.begin() + kept);
  std::ranges::rotate(set.gradients, set.gradients.begin() + kept);
  return set;
}

// For a problem with one group.
double WorkingSets::gap_of(const WorkingSet& set) const {
  Extremes ends;
  for (Index k = 0; k < std::ssize(set.variables); ++k) {
    const Index v = set.variables[k];
    const double gradient = set.gradients[k];
    ends.lowest[0] = std::min(ends.lowest[0], problem_.if_it_can_rise(v, values_[v], gradient));
    ends.highest[0] = std::max(ends.highest[0], problem_.if_it_can_fall(v, values_[v], gradient));
  }
  return ends.gap();
}

void WorkingSets::over_relax(WorkingSet& set) const {
  const double level = survey_.worst.extremes().level(0);
  for (double& gradient : set.gradients)
    gradient = level + kTuning.neighbourhoods.over_relaxation * (gradient - level);
}

std::vector<WorkingSet> WorkingSets::choose(double target, Index most) {
  if (kind_ == Kind::neighbourhoods) {
    std::vector<WorkingSet> sets =
        neighbourhoods_.choose(survey_, {size_, anchors_wanted(), target / 2}, picker_);
    const double enough = (survey_.worst.extremes().gap() + target) / 2;
    const double least = std::min(kTuning.neighbourhoods.worthwhile_gap * target, enough);
    std::vector<double> gaps(sets.size());
    team_.run(std::ssize(sets), [&](Index k) {
      gaps[k] = gap_of(sets[k]);
      if (gaps[k] <= least) sets[k] = {};
      over_relax(sets[k]);
    });
    std::erase_if(sets, [](const WorkingSet& set) { return set.variables.empty(); });
    if (!sets.empty() && std::ssize(sets) <= most && std::ranges::max(gaps) > enough) return sets;
  }
  return {single_set(target)};
}

void WorkingSets::record(const std::vector<WorkingSet>& sets, Moves moves) {
  kept_.clear();
  if (neighbourhoods_.anchors().empty()) {
    for (const Index v : sets[0].variables) {
      if (problem_.is_free(v, values_[v])) kept_.push_back(v);
    }
  }
  free_ += moves.are_free - moves.were_free;
  repeated_moves_ += moves.were_free;
  if (kind_ == Kind::sample) first_pass_.record(sample_, moves.settled);
  const auto moved = static_cast<double>(moves.size());
  recently_free_ += (static_cast<double>(moves.were_free) / moved - recently_free_) / 3;
  recently_moved_ += (moved / static_cast<double>(sets.size()) - recently_moved_) / 3;
  work_on_active_ += std::min(rows_.relative_cost(), 1.0) * moved * static_cast<double>(active_);
  for (const WorkingSet& set : sets) {
    work_on_active_ += static_cast<double>(set.variables.size() * set.variables.size()) / 2;
  }
  joint_step_.record(std::ssize(sets), std::move(moves));
}

}  // namespace svmcore
