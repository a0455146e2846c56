#include "cluster/leader.hpp"

#include <utility>

#include "formulation/reading.hpp"
#include "training/local_backend.hpp"

namespace svmcore {
namespace {

// What a shard is never told of may add this share of what one float32 update may skip.
constexpr double kLeftOut = 0.01;
// This much of a list of violators is asked of the shards in proportion to their active rows.
constexpr double kFairShare = 0.25;
constexpr Index kMovesAtOnce = 16384;  // of a warm start; their features pass through the leader

Index share_of(Index count, double share) {
  return static_cast<Index>(std::ceil(static_cast<double>(count) * share));
}

double ratio(Index part, Index whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

void append(Violators& all, const Violators& more) {
  for (int group = 0; group < 2; ++group) {
    std::ranges::copy(more.rising[group], std::back_inserter(all.rising[group]));
    std::ranges::copy(more.falling[group], std::back_inserter(all.falling[group]));
  }
}

// `sign` is 1 for the variables that can rise, and -1 for those that can fall.
void keep_worst(std::vector<Candidate>& list, double sign, Index count) {
  std::ranges::sort(list, [&](const Candidate& a, const Candidate& b) {
    if (a.gradient != b.gradient) return sign * a.gradient < sign * b.gradient;
    return scramble(a.variable) < scramble(b.variable);
  });
  list.resize(std::min(count, std::ssize(list)));
}

void keep_worst(Violators& violators, Index count) {
  for (int group = 0; group < 2; ++group) {
    keep_worst(violators.rising[group], 1, count);
    keep_worst(violators.falling[group], -1, count);
  }
}

void keep_worst_pairs(Violators& pairs, Index count) {
  for (int group = 0; group < 2; ++group) {
    std::vector<Candidate>& rising = pairs.rising[group];
    std::vector<Candidate>& falling = pairs.falling[group];
    std::vector<Index> order = index_range(0, std::ssize(rising));
    std::ranges::stable_sort(order, {},
                             [&](Index k) { return rising[k].gradient - falling[k].gradient; });
    order.resize(std::min(count, std::ssize(order)));
    rising = take(rising, order);
    falling = take(falling, order);
  }
}

}  // namespace

LeaderRows::LeaderRows(const ShardMap& map, const SubproblemStart& start, double tol, Link& link,
                       Team& team)
    : map_(map),
      problem_(start.problem),
      members_(start.members),
      link_(link),
      team_(team),
      precision_(start.precision),
      values_(start.values),
      shard_of_row_(problem_.rows),
      position_of_row_(problem_.rows),
      left_out_(map.by_place ? kLeftOut * sums_options(problem_, tol, Precision::float32).negligible
                             : 0) {
  open(tol);
  const std::vector<double> coefficients = problem_.coefficients(values_);
  link_.begin(start.function, members_, coefficients);
  for (Index row = 0; row < problem_.rows; ++row) {
    if (coefficients[row] == 0) continue;
    moves_.members.push_back(members_[row]);
    moves_.before.push_back(0);
    moves_.after.push_back(coefficients[row]);
    if (std::ssize(moves_.members) == kMovesAtOnce) exchange();
  }
}

void LeaderRows::open(double tol) {
  std::vector<Shard> all(map_.shards);
  std::vector<Opening> openings(map_.shards);
  std::vector<Index> seen(map_.shards, 0);
  for (Index member = 0, row = 0; row < problem_.rows; ++member) {
    const Index number = map_.shard_of.at(member);
    if (members_[row] == member) {
      position_of_row_[row] = std::ssize(all[number].rows);
      all[number].rows.push_back(row++);
      openings[number].members.push_back(seen[number]);
    }
    ++seen[number];
  }
  for (Index number = 0; number < map_.shards; ++number) {
    Shard& shard = all[number];
    if (shard.rows.empty()) continue;
    shard.number = number;
    shard.active = std::ssize(shard.rows);
    shard.share_of_worst = ratio(shard.active, problem_.rows);
    Opening& opening = shard.order.opening.emplace(std::move(openings[number]));
    for (Index first = 0; first < problem_.variables(); first += problem_.rows) {
      for (const Index row : shard.rows) opening.variables.push_back(first + row);
    }
    opening.part = part_of(problem_, opening.variables, shard.active);
    opening.values = take(values_, opening.variables);
    opening.precision = precision_;
    opening.tol = tol;
    for (const Index row : shard.rows) shard_of_row_[row] = std::ssize(shards_);
    shards_.push_back(std::move(shard));
  }
}

std::vector<Index> LeaderRows::members_of(Indices variables) const {
  std::vector<Index> members(variables.size());
  std::ranges::transform(variables, members.begin(),
                         [&](Index v) { return members_[problem_.row_of(v)]; });
  return members;
}

Index LeaderRows::position_of(Index variable) {
  const Index position = position_of_row_[problem_.row_of(variable)];
  return variable < problem_.rows ? position : position + std::ssize(shard_of(variable).rows);
}

Index LeaderRows::active_rows() {
  Index active = 0;
  for (const Shard& shard : shards_) active += shard.active;
  return active;
}

void LeaderRows::exchange(Indices anchors) {
  const bool asked_for_seconds = shards_[0].order.wants_seconds_to_restore;
  std::vector<std::string> orders(map_.shards);
  for (Shard& shard : shards_) orders[shard.number] = wire::packed(std::exchange(shard.order, {}));
  Link::Moves moves = std::exchange(moves_, {});
  moves.negligible = left_out_ / static_cast<double>(problem_.rows);
  team_.rest();
  const Link::Answers answers = link_.step(std::move(orders), moves, anchors);
  double cost = 0;
  double seconds = 0;
  for (Shard& shard : shards_) {
    shard.reply = wire::unpacked<Reply>(answers.replies.at(shard.number));
    shard.active = shard.reply.active_rows;
    cost += static_cast<double>(shard.active) * answers.reached.at(shard.number) *
            shard.reply.relative_cost;
    seconds = std::max(seconds, shard.reply.seconds_to_restore);
  }
  if (!moves.members.empty()) relative_cost_ = cost / static_cast<double>(active_rows());
  if (asked_for_seconds) seconds_to_restore_ = seconds;
}

// Each shard offers its share of a list, and so always its own worst violator.
void LeaderRows::ask(const Query& query, Indices anchors) {
  const Index active = active_rows();
  const std::vector<double> around =
      anchors.empty() ? std::vector<double>()
                      : link_.shares_around(anchors, ratio(query.neighbours, active));
  for (Shard& shard : shards_) {
    const double share = ratio(shard.active, active);
    const auto scaled = [&](Index position) { return position * shard.active / active; };
    const Index first = scaled(query.sample.first);
    shard.order.query = {
        .count = query.count >= active ? query.count : share_of(query.count, shard.share_of_worst),
        .neighbours = query.neighbours,
        .near_count = anchors.empty() ? share_of(query.near_count, share) : query.near_count,
        .sample = {first, scaled(query.sample.first + query.sample.size) - first},
        .local_pairs = share_of(query.local_pairs, shard.share_of_worst)};
    shard.order.keeps_neighbourhoods = !around.empty();
    for (Index k = 0; k < std::ssize(anchors); ++k) {
      shard.order.anchor_shares.push_back(around.empty() ? share
                                                         : around[k * map_.shards + shard.number]);
    }
  }
  for (const Index v : query.watched) shard_of(v).order.query->watched.push_back(position_of(v));
}

Survey LeaderRows::merged(const Query& query) {
  Survey all{.near = std::vector<Violators>(query.anchors.size())};
  for (const Shard& shard : shards_) {
    const Survey& own = shard.reply.survey;
    append(all.worst, own.worst);
    append(all.sampled, own.sampled);
    append(all.local_pairs, own.local_pairs);
    for (Index k = 0; k < std::ssize(all.near); ++k) append(all.near[k], own.near.at(k));
  }
  keep_worst(all.worst, query.count);
  keep_worst(all.sampled, query.near_count);
  keep_worst_pairs(all.local_pairs, query.local_pairs);
  for (Violators& near : all.near) keep_worst(near, query.near_count);
  std::vector<Index> next(shards_.size(), 0);
  for (const Index v : query.watched) {
    const Index at = shard_of_row_[problem_.row_of(v)];
    all.watched_gradients.push_back(shards_[at].reply.survey.watched_gradients.at(next[at]++));
  }
  return all;
}

// Violators may crowd into a few shards. A shard's share follows its part in the worse half of the
// lists, which leads to the worst violators of all rows without asking each shard for that many.
void LeaderRows::follow_violators(const Violators& worst) {
  std::vector<Index> counts(shards_.size(), 0);
  Index total = 0;
  for (const auto* lists : {&worst.rising, &worst.falling}) {
    for (const std::vector<Candidate>& list : *lists) {
      for (Index k = 0; 2 * k < std::ssize(list); ++k, ++total)
        ++counts[shard_of_row_[problem_.row_of(list[k].variable)]];
    }
  }
  const Index active = active_rows();
  for (Index k = 0; k < std::ssize(shards_) && total > 0; ++k) {
    const double aim =
        std::lerp(ratio(counts[k], total), ratio(shards_[k].active, active), kFairShare);
    shards_[k].share_of_worst = std::midpoint(shards_[k].share_of_worst, aim);
  }
}

Survey LeaderRows::survey(const Query& query) {
  const std::vector<Index> anchors = members_of(query.anchors);
  ask(query, anchors);
  exchange(anchors);
  Survey found = merged(query);
  if (query.count == 0) return found;
  follow_violators(found.worst);

  const Solved now{.extremes = found.worst.extremes(), .report = {.status = Status::stopped}};
  const double unit = unit_of(problem_, now);
  link_.note({unit, intercept_of(problem_, now.extremes, unit), now.extremes.gap() / unit});
  return found;
}

void LeaderRows::fill_tile(Indices variables, Tile& tile) {
  link_.fill_tile(members_of(variables), precision_, tile, team_);
}

std::vector<InnerResult> LeaderRows::solve_tiles(const TileRound& round, Team& team) {
  if (round.sets.size() == 1) return Rows::solve_tiles(round, team);
  std::vector<std::string> jobs;
  std::vector<std::vector<Index>> members;
  for (Index k = 0; k < std::ssize(round.sets); ++k) {
    const WorkingSet& set = round.sets[k];
    const auto& [gap, steps, deadline] = round.limits[k];
    jobs.push_back(
        wire::packed(TileJob{.part = part_of(problem_, set.variables, std::ssize(set.variables)),
                             .values = take(round.values, set.variables),
                             .gradients = set.gradients,
                             .extremes = round.extremes,
                             .gap = gap,
                             .steps = steps,
                             .seconds = deadline.seconds - deadline.monitor->seconds(),
                             .precision = precision_}));
    members.push_back(members_of(set.variables));
  }
  team.rest();
  std::vector<InnerResult> results;
  for (const std::string& bytes : link_.solve_tiles(std::move(jobs), members)) {
    const WorkingSet& set = round.sets[results.size()];
    Index& finest = results.emplace_back(wire::unpacked<InnerResult>(bytes)).scales.finest_variable;
    if (finest >= 0) finest = set.variables.at(finest);
  }
  return results;
}

void LeaderRows::apply(Indices variables, Doubles values) {
  if (!moves_.members.empty()) exchange();
  std::vector<Index> rows;
  for (const Index v : variables) rows.push_back(problem_.row_of(v));
  if (problem_.variables() > problem_.rows) {
    std::ranges::sort(rows);
    rows.erase(std::ranges::unique(rows).begin(), rows.end());
  }
  moves_.members = members_of(rows);
  for (const Index row : rows) moves_.before.push_back(problem_.coefficient(row, values_));
  for (Index k = 0; k < std::ssize(variables); ++k) {
    Order& order = shard_of(variables[k]).order;
    order.variables.push_back(position_of(variables[k]));
    order.values.push_back(values_[variables[k]] = values[k]);
  }
  for (const Index row : rows) moves_.after.push_back(problem_.coefficient(row, values_));
}

// The pinned variables are those of the `apply` that follows.
void LeaderRows::shrink(const Extremes& extremes, double slack, Indices /*pinned*/) {
  for (Shard& shard : shards_) shard.order.shrink = {extremes, slack};
}

bool LeaderRows::restore() {
  const bool were_all = active_rows() == problem_.rows;
  for (Shard& shard : shards_) {
    shard.order.shrink.reset();
    shard.order.restores = true;
    shard.active = std::ssize(shard.rows);
  }
  return !were_all;
}

double LeaderRows::seconds_to_restore() {
  for (Shard& shard : shards_) shard.order.wants_seconds_to_restore = true;
  return seconds_to_restore_;
}

Extremes LeaderRows::audit(const Extremes& extremes, double tolerance) {
  for (Shard& shard : shards_) shard.order.audit = {extremes, tolerance};
  exchange();
  Extremes proved;
  for (const Shard& shard : shards_) {
    const Extremes& own = shard.reply.proved;
    for (int group = 0; group < 2; ++group) {
      proved.lowest[group] = std::min(proved.lowest[group], own.lowest[group] - left_out_);
      proved.highest[group] = std::max(proved.highest[group], own.highest[group] + left_out_);
    }
  }
  return proved;
}

void LeaderRows::use_float64() {
  precision_ = Precision::float64;
  restore();
  for (Shard& shard : shards_) shard.order.uses_float64 = true;
}

std::vector<double> LeaderRows::kernel_sums() {
  for (Shard& shard : shards_) shard.order.wants_sums = true;
  exchange();
  std::vector<double> sums(problem_.rows);
  for (const Shard& shard : shards_) {
    for (Index k = 0; k < std::ssize(shard.rows); ++k) sums[shard.rows[k]] = shard.reply.sums.at(k);
  }
  return sums;
}

}  // namespace svmcore
