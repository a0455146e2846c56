#include "smo/local_rows.hpp"

#include <numbers>
#include <numeric>
#include <utility>

#include "base/shared_loops.hpp"
#include "base/tuning.hpp"
#include "smo/selection.hpp"

namespace svmcore {
namespace {

// Multiples of the golden ratio leave no wide gaps, however many are taken.
std::vector<Index> positions_in(const Sample& sample, Index rows) {
  auto stride = static_cast<Index>(static_cast<double>(rows) / std::numbers::phi);
  while (std::gcd(stride, rows) != 1) ++stride;
  std::vector<Index> positions;
  for (Index k = sample.first; k < std::min(sample.first + sample.size, rows); ++k)
    positions.push_back(k * stride % rows);
  return positions;
}

Index share_of(Index count, Doubles shares, Index anchor) {
  if (anchor >= std::ssize(shares)) return count;
  return static_cast<Index>(std::ceil(static_cast<double>(count) * shares[anchor]));
}

}  // namespace

LocalRows::LocalRows(const Problem& problem, std::vector<double> values, RunningSums& sums,
                     Team& team)
    : problem_(problem),
      values_(std::move(values)),
      sums_(sums),
      team_(team),
      offsets_(problem.groups()),
      listed_(problem.rows, false) {
  refresh_all();
}

void LocalRows::refresh(Index position) {
  for (Offsets& offsets : offsets_) {
    offsets.rise[position] = kInfinity;
    offsets.fall[position] = -kInfinity;
  }
  for (Index v = sums_.active()[position]; v < problem_.variables(); v += problem_.rows) {
    Offsets& offsets = offsets_[problem_.group_of(v)];
    const double offset = problem_.offset(v, values_[v]);
    double& rise = offsets.rise[position];
    double& fall = offsets.fall[position];
    rise = std::min(rise, problem_.if_it_can_rise(v, values_[v], offset));
    fall = std::max(fall, problem_.if_it_can_fall(v, values_[v], offset));
  }
}

void LocalRows::refresh_all() {
  const Index padded = round_up(active_rows(), RunningSums::kPadding);
  for (Offsets& offsets : offsets_) {
    offsets.rise.resize(padded);
    offsets.fall.resize(padded);
    std::fill(offsets.rise.begin() + active_rows(), offsets.rise.end(), kInfinity);
    std::fill(offsets.fall.begin() + active_rows(), offsets.fall.end(), -kInfinity);
  }
  team_.split(active_rows(), 20, 8, [&](Index begin, Index end) {
    for (Index position = begin; position < end; ++position) refresh(position);
  });
}

Candidate LocalRows::candidate_at(Index position, int group, bool rising) const {
  const Index first = sums_.active()[position];
  const double offset = rising ? offsets_[group].rise[position] : offsets_[group].fall[position];
  const double gradient = sums_.active_sums()[position] + offset;
  if (problem_.variables() == problem_.rows) return {first, gradient};
  const double bound = rising ? problem_.upper[first] : problem_.lower[first];
  const bool is_first = problem_.group_of(first) == group && values_[first] != bound &&
                        problem_.offset(first, values_[first]) == offset;
  return {is_first ? first : first + problem_.rows, gradient};
}

std::vector<std::vector<Index>> LocalRows::neighbourhoods(Indices anchors, Index size,
                                                          Doubles shares) {
  if (anchors.empty()) return {};
  const Product& product = sums_.product();
  std::vector<std::vector<Index>> found(anchors.size());
  team_.run(std::ssize(anchors), [&](Index k) {
    if (const Index own = share_of(size, shares, k); own > 0)
      found[k] = product.nearest(anchors[k], own);
  });
  if (found.size() == 1) return found;
  std::vector<std::uint8_t> taken(active_rows(), 0);
  for (std::vector<Index>& positions : found) {
    Index kept = 0;
    for (const Index at : positions) {
      positions[kept] = at;
      kept += std::exchange(taken[at], 1) == 0 ? 1 : 0;
    }
    positions.resize(kept);
  }
  return found;
}

// `among` has positions. If it is null, all active rows take part.
std::vector<Candidate> LocalRows::worst_violators(int group, bool rising, Index count,
                                                  const std::vector<Index>* among) const {
  if (count == 0) return {};
  const double sign = rising ? 1 : -1;
  const double* sums = sums_.active_sums();
  const double* offsets = (rising ? offsets_[group].rise : offsets_[group].fall).data();
  std::vector<Index> worst;
  if (among == nullptr) {
    worst = least_scores(sums, offsets, sign, std::ssize(sums_.active()), count, team_);
  } else {
    const Index length = std::ssize(*among);
    std::vector<double> near_sums(round_up(length, RunningSums::kPadding), 0.0);
    std::vector<double> near_offsets(near_sums.size(), sign * kInfinity);
    for (Index k = 0; k < length; ++k) {
      near_sums[k] = sums[(*among)[k]];
      near_offsets[k] = offsets[(*among)[k]];
    }
    worst = take(*among,
                 least_scores(near_sums.data(), near_offsets.data(), sign, length, count, team_));
  }
  std::vector<Candidate> candidates(worst.size());
  for_each_index(std::ssize(worst), 10 * kGatherCycles, team_,
                 [&](Index k) { candidates[k] = candidate_at(worst[k], group, rising); });
  return candidates;
}

// The active rows lie in the order of the k-d tree, so those of a short run are close together.
Violators LocalRows::local_pairs(Index count) const {
  Violators found;
  for (int group = 0; group < problem_.groups(); ++group) {
    const Offsets& offsets = offsets_[group];
    for (const Pair& pair :
         worst_local_pairs(sums_.active_sums(), offsets.rise.data(), offsets.fall.data(),
                           std::ssize(sums_.active()), count, team_)) {
      found.rising[group].push_back(candidate_at(pair.rising, group, true));
      found.falling[group].push_back(candidate_at(pair.falling, group, false));
    }
  }
  return found;
}

std::vector<Index> LocalRows::members_of(Indices variables) const {
  std::vector<Index> members(variables.size());
  std::ranges::transform(variables, members.begin(),
                         [&](Index v) { return sums_.member_of(problem_.row_of(v)); });
  return members;
}

Survey LocalRows::survey(const Query& query) { return survey(query, members_of(query.anchors)); }

// The worst violators of each of these sets of positions, or of all active rows for a null one.
std::vector<Violators> LocalRows::violators_among(std::span<const Among> sets) const {
  std::vector<Violators> found(sets.size());
  const Index lists = Index{2} * problem_.groups();
  double cycles = 0;
  for (const auto& [positions, count] : sets) {
    const Index rows = std::ssize(positions == nullptr ? sums_.active() : *positions);
    cycles +=
        static_cast<double>(rows + 100 * std::min(count, rows)) / static_cast<double>(sets.size());
  }
  team_.split(lists * std::ssize(sets), cycles, 1, [&](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) {
      const auto& [positions, count] = sets[task / lists];
      const int group = static_cast<int>(task % lists / 2);
      const bool rising = task % 2 == 0;
      Violators& own = found[task / lists];
      (rising ? own.rising : own.falling)[group] = worst_violators(group, rising, count, positions);
    }
  });
  return found;
}

std::vector<double> LocalRows::gradients_of(Indices variables) const {
  std::vector<double> gradients(variables.size());
  for_each_index(std::ssize(variables), 10 * kGatherCycles, team_, [&](Index k) {
    const Index v = variables[k];
    gradients[k] =
        sums_.active_sums()[sums_.position_of(problem_.row_of(v))] + problem_.offset(v, values_[v]);
  });
  return gradients;
}

// The search for neighbours takes longest, and the other parts of a survey need not wait for it.
Survey LocalRows::survey(const Query& query, Indices anchors, Doubles shares) {
  Survey survey;
  const auto survey_parts = [&] {
    std::vector<std::vector<Index>> near = neighbourhoods(anchors, query.neighbours, shares);
    if (query.sample.size > 0) near.push_back(positions_in(query.sample, active_rows()));
    std::vector<Among> sets(near.size());
    for (Index k = 0; k < std::ssize(near); ++k)
      sets[k] = {&near[k], share_of(query.near_count, shares, k)};
    survey.near = violators_among(sets);
    if (query.sample.size > 0) {
      survey.sampled = std::move(survey.near.back());
      survey.near.pop_back();
    }
    if (query.local_pairs > 0) survey.local_pairs = local_pairs(query.local_pairs);
  };
  const auto survey_all = [&] {
    survey.worst = std::move(violators_among(std::array{Among{nullptr, query.count}})[0]);
    survey.watched_gradients = gradients_of(query.watched);
  };
  if (anchors.empty() && query.sample.size == 0 && query.local_pairs == 0) {
    survey_all();
  } else {
    team_.run(2, [&](Index half) { half == 0 ? survey_parts() : survey_all(); });
  }
  return survey;
}

void LocalRows::fill_tile(Indices variables, Tile& tile) {
  sums_.product().fill_tile(members_of(variables), tile, team_);
}

// Cached values are counted as read, since the state of the cache must not steer the solver.
Rows::Resources LocalRows::resources() {
  const KernelStore& store = sums_.store();
  const double cycles =
      std::min(store.data().plan.cycles_per_value(), kTuning.strategy.cycles_worth_caching) *
      (precision() == Precision::float32 ? 1 : 2);
  return {std::clamp(store.cache_bytes(), kTuning.active_set.fewest_bytes,
                     kTuning.active_set.most_bytes),
          cycles * relative_cost(), cycles};
}

void LocalRows::fill_block(Indices variables, Indices others, Tile& block) {
  const TrainingRows& data = sums_.store().data();
  if (precision() == Precision::float32) {
    data.compute_block<float>(members_of(variables), members_of(others), block, team_);
  } else {
    data.compute_block<double>(members_of(variables), members_of(others), block, team_);
  }
}

// Each row once, however often its variables are given.
std::vector<Index> LocalRows::rows_of(Indices variables) {
  std::vector<Index> rows(variables.size());
  Index count = 0;
  for (const Index v : variables) {
    const Index row = rows[count] = problem_.row_of(v);
    count += listed_[row] ? 0 : 1;
    listed_[row] = true;
  }
  rows.resize(count);
  for (const Index row : rows) listed_[row] = false;
  return rows;
}

void LocalRows::apply(Indices variables, Doubles values) {
  for (Index k = 0; k < std::ssize(variables); ++k) values_[variables[k]] = values[k];
  const std::vector<Index> rows = rows_of(variables);
  std::vector<double> coefficients(rows.size());
  for_each_index(std::ssize(rows), kFetchCycles, team_, [&](Index k) {
    coefficients[k] = problem_.coefficient(rows[k], values_);
    refresh(sums_.position_of(rows[k]));
  });
  sums_.set_coefficients(rows, coefficients);
}

// How far a row's gradients are from wanting to move it. At most zero if a variable is free.
double LocalRows::safety(Index position, const std::array<double, 2>& levels) const {
  double least = kInfinity;
  for (int group = 0; group < problem_.groups(); ++group) {
    const double excess = sums_.active_sums()[position] - levels[group];
    least = std::min({least, excess + offsets_[group].rise[position],
                      -(excess + offsets_[group].fall[position])});
  }
  return least;
}

void LocalRows::shrink(const Extremes& extremes, double slack, Indices pinned) {
  const std::array levels{extremes.level(0), extremes.level(1)};
  const Index active = active_rows();
  // A sample says whether the full pass is worth making.
  const Index step = active / 512 + 1;
  Index safe = 0;
  for (Index at = 0; at < active; at += step) safe += safety(at, levels) > slack ? 1 : 0;
  if (static_cast<double>(safe * step) <
      kTuning.working_sets.worth_shrinking * static_cast<double>(active))
    return;

  std::vector<bool> is_pinned(active, false);
  for (const Index v : pinned) is_pinned[sums_.position_of(problem_.row_of(v))] = true;
  const std::vector<Index> staying = indices_where(
      active, team_, [&](Index at) { return is_pinned[at] || !(safety(at, levels) > slack); });
  if (staying.empty()) return;
  sums_.keep_only(staying);
  refresh_all();
}

bool LocalRows::restore() {
  if (!sums_.restore()) return false;
  refresh_all();
  return true;
}

Extremes LocalRows::audit(const Extremes& extremes, double tolerance) {
  return audit_.run(problem_, values_, extremes, tolerance, sums_, team_);
}

void LocalRows::use_float64() {
  sums_.recompute_in_float64();
  refresh_all();
}

std::vector<double> LocalRows::kernel_sums() {
  return {sums_.active_sums(), sums_.active_sums() + problem_.rows};
}

}  // namespace svmcore
