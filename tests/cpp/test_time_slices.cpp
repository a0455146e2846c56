// The scheduler, with problems that only say what they were offered.

#include "base/time_slices.hpp"
#include "check.hpp"

namespace svmcore::tests {
namespace {

TEST(time_slices_grow_until_a_problem_has_all_the_time) {
  Team team(1);
  Monitor monitor;
  std::vector<std::vector<double>> offers(8);
  TimeSlices{.deadline = 8e6}.run(index_range(0, 8), monitor, team, [&](Index k, double until) {
    offers[k].push_back(until);
    return k >= 3 || until == 8e6;
  });
  CHECK_NEAR(offers[0].front(), 1e6, 1e3);
  CHECK_NEAR(offers[0].at(1), 2 * 8e6 / 3, 1e3);
  for (Index k = 0; k < 8; ++k) CHECK(k < 3 ? offers[k].back() == 8e6 : offers[k].size() == 1);
}

TEST(time_slices_call_each_problem_once_after_the_deadline) {
  Team team(3);
  Monitor monitor;
  std::vector<int> calls(100, 0);
  std::vector<std::thread::id> threads(100);
  const TimeSlices slices{.deadline = -1, .lanes = 3, .belong_together = [](Index a, Index b) {
                            return a / 10 == b / 10;
                          }};
  slices.run(index_range(0, 100), monitor, team, [&](Index k, double until) {
    ++calls[k];
    threads[k] = std::this_thread::get_id();
    return until > monitor.seconds();
  });
  for (Index k = 0; k < 100; ++k) CHECK(calls[k] == 1 && threads[k] == threads[k / 10 * 10]);
}

}  // namespace
}  // namespace svmcore::tests
