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
  Index found = 0;
  for (Index index = 0; index < runs; ++index) {
    if (minima[index] > threshold) continue;
    if (std::ssize(passed) < found + run) passed.resize(2 * (found + run));
    for (Index at = index * run; at < (index + 1) * run; ++at) {
      const double score = sign * (values[at] + offsets[at]);
      passed[found] = {score, at};
      found += score <= threshold ? 1 : 0;
    }
  }
  const auto last = passed.begin() + std::min(count, found);
  std::nth_element(passed.begin(), last, passed.begin() + found);
  std::sort(passed.begin(), last);

  std::vector<Index> positions;
  positions.reserve(last - passed.begin());
  for (auto item = passed.begin(); item != last; ++item) positions.push_back(item->position);
  return positions;
}

}  // namespace svmcore
