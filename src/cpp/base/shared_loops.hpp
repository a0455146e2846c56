#pragma once

// Plain passes over long lists, shared among a team. Their results do not depend on its size.

#include "base/team.hpp"

namespace svmcore {

// About what it costs to fetch an entry from anywhere in a long list.
inline constexpr double kGatherCycles = 8;
// And to wait for a row of features, or for entries that depend on each other.
inline constexpr double kFetchCycles = 300;

template <class Visit>
void for_each_index(Index count, double cycles_each, Team& team, Visit visit) {
  team.split(count, cycles_each, 64, [&](Index begin, Index end) {
    for (Index k = begin; k < end; ++k) visit(k);
  });
}

template <class Values>
auto take(const Values& values, Indices picks, Team& team) {
  std::vector<typename Values::value_type> taken(picks.size());
  for_each_index(std::ssize(picks), kGatherCycles, team,
                 [&](Index k) { taken[k] = values[picks[k]]; });
  return taken;
}

// `summarise(range)` for consecutive ranges of a fixed length that cover [0, count).
template <class Summarise>
auto by_stretch(Index count, Team& team, Summarise summarise) {
  constexpr Index kLength = 8192;
  std::vector<decltype(summarise(Range{}))> results(ceil_div(count, kLength));
  team.run(std::ssize(results), [&](Index k) {
    results[k] = summarise(Range{k * kLength, std::min((k + 1) * kLength, count)});
  });
  return results;
}

// The indices below `count` at which `holds`, in order.
template <class Condition>
std::vector<Index> indices_where(Index count, Team& team, Condition holds) {
  const auto parts = by_stretch(count, team, [&](Range range) {
    std::vector<Index> found(range.size());
    Index size = 0;
    for (Index k = range.begin; k < range.end; ++k) {
      found[size] = k;
      size += holds(k) ? 1 : 0;
    }
    found.resize(size);
    return found;
  });
  Index total = 0;
  for (const std::vector<Index>& part : parts) total += std::ssize(part);
  std::vector<Index> all;
  all.reserve(total);
  for (const std::vector<Index>& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace svmcore
