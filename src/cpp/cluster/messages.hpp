#pragma once

// What the leader of a problem and its shards say to each other. Rows of features travel beside
// these messages. Only an opening and the final sums grow with the data.
//
// An order names a variable by its position in the shard's opening, and a reply by its number in
// the whole problem.

#include "cluster/wire.hpp"
#include "smo/rows.hpp"

namespace svmcore {

// A shard's part of the next problem.
struct Opening {
  Problem part;
  std::vector<Index> members;    // by row, rising, in the shard's own numbers
  std::vector<Index> variables;  // their numbers in the whole problem
  std::vector<double> values;
  Precision precision = Precision::float64;
  double tol = 0;
};

struct Bar {
  Extremes extremes;
  double width = 0;  // the slack of a shrink, or the tolerance of an audit
};

// Steps for a shard, in the order in which it takes them.
struct Order {
  std::optional<Opening> opening;
  std::optional<Bar> shrink;  // it spares the rows of the next two
  std::vector<Index> variables;
  std::vector<double> values;
  bool uses_float64 = false;
  bool restores = false;
  std::optional<Bar> audit;
  bool wants_sums = false;
  bool wants_seconds_to_restore = false;
  std::optional<Query> query;         // its anchors come beside it, with their features
  std::vector<double> anchor_shares;  // this shard's part of each neighbourhood
  bool keeps_neighbourhoods = false;  // and solves those of which it has the greater part
};

struct Reply {
  Survey survey;
  Extremes proved;
  std::vector<double> sums;  // by row of the opening
  Index active_rows = 0;
  double relative_cost = 1;
  double seconds_to_restore = 0;
};

// One tile, which any worker can solve once it has the features of its rows.
struct TileJob {
  Problem part;  // with a row for each variable
  std::vector<double> values;
  std::vector<double> gradients;
  Extremes extremes;
  double gap = 0;
  Index steps = 0;
  double seconds = kInfinity;
  Precision precision = Precision::float64;
};

// A member that is added to one of these structs and not named here fails to compile.
namespace wire {

inline auto fields(Tag /*unused*/, Problem& problem) {
  auto& [rows, linear, lower, upper, ridge, group, totals, scale, relative, origin] = problem;
  return std::tie(rows, linear, lower, upper, ridge, group, totals, scale, relative, origin);
}
inline auto fields(Tag /*unused*/, Query& query) {
  auto& [count, watched, anchors, neighbours, near_count, sample, local_pairs] = query;
  return std::tie(count, watched, anchors, neighbours, near_count, sample, local_pairs);
}
inline auto fields(Tag /*unused*/, Violators& violators) {
  auto& [rising, falling] = violators;
  return std::tie(rising, falling);
}
inline auto fields(Tag /*unused*/, Survey& survey) {
  auto& [worst, near, sampled, local_pairs, watched] = survey;
  return std::tie(worst, near, sampled, local_pairs, watched);
}
inline auto fields(Tag /*unused*/, InnerResult& result) {
  auto& [values, steps, scales] = result;
  return std::tie(values, steps, scales);
}
inline auto fields(Tag /*unused*/, Opening& opening) {
  auto& [part, members, variables, values, precision, tol] = opening;
  return std::tie(part, members, variables, values, precision, tol);
}
inline auto fields(Tag /*unused*/, Order& order) {
  auto& [opening, shrink, variables, values, float64, restores, audit, sums, seconds, query, shares,
         keeps] = order;
  return std::tie(opening, shrink, variables, values, float64, restores, audit, sums, seconds,
                  query, shares, keeps);
}
inline auto fields(Tag /*unused*/, Reply& reply) {
  auto& [survey, proved, sums, active_rows, cost, seconds] = reply;
  return std::tie(survey, proved, sums, active_rows, cost, seconds);
}
inline auto fields(Tag /*unused*/, TileJob& job) {
  auto& [part, values, gradients, extremes, gap, steps, seconds, precision] = job;
  return std::tie(part, values, gradients, extremes, gap, steps, seconds, precision);
}

}  // namespace wire

// Some variables of a problem, on this many rows.
inline Problem part_of(const Problem& problem, Indices variables, Index rows) {
  const auto own = [&](const auto& all) { return take(all, all.empty() ? Indices() : variables); };
  return {.rows = rows,
          .linear = own(problem.linear),
          .lower = own(problem.lower),
          .upper = own(problem.upper),
          .ridge = own(problem.ridge),
          .group = own(problem.group),
          .totals = problem.totals,
          .tolerance_scale = problem.tolerance_scale,
          .relative_to_margin = problem.relative_to_margin};
}

}  // namespace svmcore
