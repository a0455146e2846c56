#include "base/least_first.hpp"
#include "check.hpp"
#include "reference.hpp"
#include "smo/selection.hpp"

namespace svmcore::tests {
namespace {

// `levels` is how many values the scores take: few of them make many ties.
void check_against_a_sort(Index length, Index count, double sign, Index levels) {
  Random random(length + count);
  std::vector<double> values(round_up(length, 512), 0.0);
  std::vector<double> offsets(values.size(), sign * kInfinity);
  std::vector<double> sorted;
  for (Index at = 0; at < length; ++at) {
    values[at] = static_cast<double>(random.below(levels)) - 3;
    if (random.uniform() < 0.3) continue;
    offsets[at] = static_cast<double>(random.below(2));
    sorted.push_back(sign * (values[at] + offsets[at]));
  }
  std::sort(sorted.begin(), sorted.end());
  sorted.resize(std::min(count, std::ssize(sorted)));

  const auto select = [&](Index threads) {
    Team team(threads);
    return least_scores(values.data(), offsets.data(), sign, length, count, team);
  };
  const std::vector<Index> chosen = select(1);
  CHECK(chosen == select(3));
  std::vector<double> scores;
  std::vector<int> times_chosen(length, 0);
  for (const Index at : chosen) {
    scores.push_back(sign * (values[at] + offsets[at]));
    CHECK(++times_chosen.at(at) == 1);
  }
  const bool only_first_in_place = count >= 2 * length && !scores.empty();
  if (only_first_in_place) std::sort(scores.begin() + 1, scores.end());
  CHECK(scores == sorted);
}

TEST(selection_agrees_with_a_sort) {
  for (const Index length : {1, 7, 513, 5000}) {
    for (const Index count : {1, 10, 256}) {
      describe_case(std::to_string(count) + " of " + std::to_string(length));
      check_against_a_sort(length, count, 1, 1'000'000);
      check_against_a_sort(length, count, -1, 3);
    }
  }
  check_against_a_sort(60'000, 100, -1, 1'000'000);
}

TEST(partitions_without_branches_agree_with_a_sort) {
  constexpr Index kLength = 700;
  Random random(5);
  const std::vector<std::function<Index(Index)>> patterns{
      [&](Index) { return random.below(1'000'000); },
      [&](Index) { return random.below(3); },
      [](Index) { return Index{4}; },
      [](Index k) { return k; },
      [](Index k) { return -k; },
      [](Index k) { return std::min(k, kLength - k); }};
  for (const auto& pattern : patterns) {
    std::vector<Index> items = index_range(0, kLength);
    std::ranges::transform(items, items.begin(), pattern);
    std::vector<Index> sorted = items;
    std::ranges::sort(sorted);
    for (const Index rank : {Index{0}, Index{13}, kLength / 2, kLength - 1}) {
      std::vector<Index> copy = items;
      CHECK(select_rank(std::span(copy), rank) == sorted[rank]);
      copy = items;
      least_first(std::span(copy), rank + 1);
      CHECK(std::equal(copy.begin(), copy.begin() + rank + 1, sorted.begin()));
      CHECK(std::ranges::is_permutation(copy, sorted));
    }
  }
}

TEST(selection_finds_the_worst_pair_in_each_run) {
  constexpr Index kLength = 1000;
  constexpr Index kCount = 30;
  constexpr Index kRun = 16;  // the power of two that gives at least two runs for each pair
  Random random(3);
  std::vector<double> values(1024, 0.0);
  std::vector<double> rise(values.size(), kInfinity);
  std::vector<double> fall(values.size(), -kInfinity);
  for (Index at = 0; at < kLength; ++at) {
    values[at] = random.uniform();
    if (at >= 2 * kRun) rise[at] = random.uniform();  // the first runs have no pair
    if (random.uniform() < 0.5) fall[at] = random.uniform();
  }
  const auto gap = [&](Index i, Index j) { return (values[j] + fall[j]) - (values[i] + rise[i]); };
  std::vector<double> widest(ceil_div(kLength, kRun), -kInfinity);
  for (Index i = 0; i < kLength; ++i) {
    for (Index j = i / kRun * kRun; j < (i / kRun + 1) * kRun; ++j)
      widest[i / kRun] = std::max(widest[i / kRun], gap(i, j));
  }
  std::ranges::sort(widest, std::greater{});
  widest.resize(kCount);

  Team team(2);
  std::vector<double> found;
  for (const Pair& pair :
       worst_local_pairs(values.data(), rise.data(), fall.data(), kLength, kCount, team)) {
    CHECK(pair.rising / kRun == pair.falling / kRun);
    found.push_back(gap(pair.rising, pair.falling));
  }
  CHECK(found == widest);
}

}  // namespace
}  // namespace svmcore::tests
