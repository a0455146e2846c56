#include "cluster/shard.hpp"

#include "training/local_backend.hpp"

namespace svmcore {
namespace {

std::vector<Index> arranged(const KernelStore& store, std::vector<Index> members) {
  require(!members.empty() && members.back() < store.size(), "a shard lacks a member");
  store.arrange(members);
  return members;
}

std::vector<Index> positions_of(Indices members, const Opening& opening) {
  std::vector<Index> row_of(opening.members.back() + 1);
  for (Index row = 0; row < opening.part.rows; ++row) row_of[opening.members[row]] = row;
  std::vector<Index> positions = take(row_of, members);
  for (Index v = opening.part.rows; v < opening.part.variables(); ++v)
    positions.push_back(positions[v - opening.part.rows] + opening.part.rows);
  return positions;
}

}  // namespace

ShardRows::ShardRows(KernelStore& store, const Opening& opening, Team& team)
    : store_(store),
      members_(arranged(store, opening.members)),
      positions_(positions_of(members_, opening)),
      variable_at_(positions_.size()),
      numbers_(take(opening.variables, positions_)),
      part_(part_of(opening.part, positions_, opening.part.rows)),
      sums_(store, members_, part_.coefficients(take(opening.values, positions_)), {},
            sums_options(part_, opening.tol, opening.precision), team),
      rows_(part_, take(opening.values, positions_), sums_, team) {
  for (Index v = 0; v < part_.variables(); ++v) variable_at_[positions_[v]] = v;
}

std::vector<Index> ShardRows::own_variables(Indices positions) const {
  std::vector<Index> variables = take(variable_at_, positions);
  for (const Index v : variables) {
    const Index at = sums_.position_of(part_.row_of(v));
    if (at >= std::ssize(sums_.active()) || sums_.active()[at] != part_.row_of(v))
      throw std::logic_error("a variable's row is set aside");
  }
  return variables;
}

// Own changes and those of the guests take one pass over the active rows.
void ShardRows::apply(const Order& order, const Visitors& visitors) {
  const std::vector<Index> variables = own_variables(order.variables);
  if (order.shrink) {
    // All of a shard's rows may be safe, but one has to stay.
    const std::vector<Index> pinned =
        variables.empty() ? std::vector{sums_.active()[0]} : variables;
    rows_.shrink(order.shrink->extremes, order.shrink->width, pinned);
  }
  const Index members = std::ssize(store_.data().rows);
  sums_.add_guests(index_range(store_.size() + guests_, members));
  guests_ = members - store_.size();

  std::vector<Index> rows(visitors.guests.size());
  std::ranges::transform(visitors.guests, rows.begin(),
                         [&](Index member) { return part_.rows + member - store_.size(); });
  sums_.stage_coefficients(rows, visitors.coefficients);
  rows_.apply(variables, order.values);
}

// The query's sample is a stretch of the rows that were active before this order's shrink.
Survey ShardRows::survey(Query query, const Order& order, Indices anchors,
                         std::vector<Index>& offered) {
  query.watched = own_variables(query.watched);
  query.sample.first = std::min(query.sample.first, rows_.active_rows());
  Survey found = rows_.survey(query, anchors, order.anchor_shares);
  const auto publish = [&](Violators& violators, bool with_features) {
    for (auto* lists : {&violators.rising, &violators.falling}) {
      for (std::vector<Candidate>& list : *lists) {
        for (Candidate& candidate : list) {
          if (with_features) offered.push_back(members_[part_.row_of(candidate.variable)]);
          candidate.variable = numbers_[candidate.variable];
        }
      }
    }
  };
  for (Violators* violators : {&found.worst, &found.sampled, &found.local_pairs})
    publish(*violators, true);
  // The shard with most of a neighbourhood will solve its tile, and so keeps those rows at home.
  for (Index k = 0; k < std::ssize(found.near); ++k)
    publish(found.near[k], !order.keeps_neighbourhoods || order.anchor_shares[k] <= 0.5);
  return found;
}

Reply ShardRows::take_steps(Order order, const Visitors& visitors, std::vector<Index>& offered) {
  Reply reply;
  apply(order, visitors);
  if (order.uses_float64) rows_.use_float64();
  if (order.restores || order.audit || order.wants_sums) rows_.restore();
  if (order.audit) reply.proved = rows_.audit(order.audit->extremes, order.audit->width);
  if (order.wants_sums)
    reply.sums = take(rows_.kernel_sums(), Indices(variable_at_).first(part_.rows));
  if (order.wants_seconds_to_restore) reply.seconds_to_restore = rows_.seconds_to_restore();
  if (order.query) reply.survey = survey(std::move(*order.query), order, visitors.anchors, offered);
  reply.active_rows = rows_.active_rows();
  reply.relative_cost = rows_.relative_cost();
  return reply;
}

void fill_tile_of(Inputs inputs, Indices rows, Expression expression, Precision precision,
                  Tile& tile, Team& team) {
  const std::vector<Index> all = index_range(0, std::ssize(rows));
  const TrainingRows data(std::move(inputs), std::move(expression), {rows.begin(), rows.end()});
  if (precision == Precision::float32) return data.compute_tile<float>(all, tile, team);
  data.compute_tile<double>(all, tile, team);
}

InnerResult solve_job(const TileJob& job, Tile& tile, Team& team) {
  const Monitor clock;
  const WorkingSet set{index_range(0, tile.size), job.gradients};
  return solve_tile(job.part, job.values, set, job.extremes, tile,
                    {job.gap, job.steps, {&clock, job.seconds}}, team);
}

}  // namespace svmcore
