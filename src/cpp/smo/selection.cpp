#include "smo/selection.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/least_first.hpp"
#include "base/shared_loops.hpp"
#include "base/tuning.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

struct Scored {
  double score;
  Index position;

  bool operator<(const Scored& other) const {
    if (score != other.score) return score < other.score;
    return scramble(position) < scramble(other.position);
  }
};

constexpr Index kLongestRun = 512;

// Finding the threshold among the runs costs about this many scores of the second reading for each.
constexpr double kScoresPerRun = 12;

Index run_length(Index wanted) {
  const Index run = std::clamp<Index>(wanted, 8, kLongestRun);
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(run)));
}

std::vector<double> least_by_run(const double* values, const double* offsets, double sign,
                                 Index run, Index runs, Team& team) {
  std::vector<double> minima(runs);
  team.split(runs, static_cast<double>(run), 1, [&](Index begin, Index end) {
    simd::routines<double>().run_minima(values + begin * run, offsets + begin * run, sign, run,
                                        end - begin, minima.data() + begin);
  });
  return minima;
}

}  // namespace

// One vector pass finds the least score in each short run. The count-th least of those is a
// threshold that at least `count` scores meet, and only the runs that meet it are read again.
std::vector<Index> least_scores(const double* values, const double* offsets, double sign,
                                Index length, Index count, Team& team) {
  const Index run = run_length(static_cast<Index>(
      std::sqrt(kScoresPerRun * static_cast<double>(length) / static_cast<double>(count))));
  const Index runs = ceil_div(length, run);
  const std::vector<double> minima = least_by_run(values, offsets, sign, run, runs, team);
  double threshold = std::numeric_limits<double>::max();
  if (runs > count) {
    std::vector<double> ordered = minima;
    threshold = std::min(threshold, select_rank(std::span(ordered), count - 1));
  }

  std::vector<Scored> passed;
  passed.reserve(std::min(length, 2 * count));
  const Index stretch = std::min<Index>(run, 64);
  for (Index index = 0; index < runs; ++index) {
    if (minima[index] > threshold) continue;
    for (Index first = index * run; first < (index + 1) * run; first += stretch) {
      const auto score = [&](Index k) { return sign * (values[first + k] + offsets[first + k]); };
      std::uint64_t mask = 0;
      for (Index k = stretch - 1; k >= 0; --k) mask = 2 * mask + (score(k) <= threshold ? 1 : 0);
      for (; mask != 0; mask &= mask - 1) {
        const Index k = std::countr_zero(mask);
        passed.push_back({score(k), first + k});
      }
    }
  }
  const auto last = passed.begin() + std::min(count, std::ssize(passed));
  if (count < 2 * length) {
    least_first(std::span(passed), count);
  } else if (!passed.empty()) {
    std::iter_swap(passed.begin(), std::min_element(passed.begin(), last));
  }

  std::vector<Index> positions;
  positions.reserve(last - passed.begin());
  for (auto item = passed.begin(); item != last; ++item) positions.push_back(item->position);
  return positions;
}

std::vector<Pair> worst_local_pairs(const double* values, const double* rise, const double* fall,
                                    Index length, Index count, Team& team) {
  const Index run = run_length(length / (kTuning.local_pairs.runs_per_pair * count));
  const Index runs = ceil_div(length, run);
  std::vector<double> lowest = least_by_run(values, rise, 1, run, runs, team);
  std::vector<double> minus_highest = least_by_run(values, fall, -1, run, runs, team);
  lowest.resize(round_up(runs, kLongestRun), kInfinity);
  minus_highest.resize(lowest.size(), kInfinity);
  const std::vector<Index> worst =
      least_scores(lowest.data(), minus_highest.data(), 1, runs, count, team);
  std::vector<Pair> pairs(worst.size());
  for_each_index(std::ssize(worst), kFetchCycles + static_cast<double>(run), team, [&](Index k) {
    const Index index = worst[k];
    const auto holder = [&](const double* offsets, double score) {
      Index at = index * run;
      while (at + 1 < (index + 1) * run && values[at] + offsets[at] != score) ++at;
      return at;
    };
    pairs[k] = {holder(rise, lowest[index]), holder(fall, -minus_highest[index])};
  });
  return pairs;
}

}  // namespace svmcore
