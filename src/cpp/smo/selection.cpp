#include "smo/selection.hpp"

#include <algorithm>
#include <bit>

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

}  // namespace

// One vector pass finds the least score in each short run. The count-th least of those is a
// threshold that at least `count` scores meet, and only the runs that meet it are read again.
std::vector<Index> least_scores(const double* values, const double* offsets, double sign,
                                Index length, Index count, Team& team) {
  const auto run = static_cast<Index>(
      std::bit_floor(static_cast<std::uint64_t>(std::clamp<Index>(length / (3 * count), 8, 512))));
  const Index runs = ceil_div(length, run);
  std::vector<double> minima(runs);
  team.split(runs, static_cast<double>(run), 1, [&](Index begin, Index end) {
    simd::routines<double>().run_minima(values + begin * run, offsets + begin * run, sign, run,
                                        end - begin, minima.data() + begin);
  });
  double threshold = std::numeric_limits<double>::max();
  if (runs > count) {
    std::vector<double> ordered = minima;
    std::ranges::nth_element(ordered, ordered.begin() + count - 1);
    threshold = std::min(threshold, ordered[count - 1]);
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
    std::nth_element(passed.begin(), last, passed.end());
    std::sort(passed.begin(), last);
  } else if (!passed.empty()) {
    std::iter_swap(passed.begin(), std::min_element(passed.begin(), last));
  }

  std::vector<Index> positions;
  positions.reserve(last - passed.begin());
  for (auto item = passed.begin(); item != last; ++item) positions.push_back(item->position);
  return positions;
}

}  // namespace svmcore
