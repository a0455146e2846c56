#include <algorithm>

#include "base/team.hpp"
#include "check.hpp"

namespace svmcore::tests {
namespace {

struct Interrupt : std::exception {};

bool all_are_one(const std::vector<int>& visits) {
  return std::ranges::count(visits, 1) == std::ssize(visits);
}

// Gives up after a minute or more, so that a broken Team fails and does not hang.
bool wait_until(const std::function<bool()>& done) {
  for (int attempt = 0; attempt < 60'000 && !done(); ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return done();
}

TEST(team_runs_each_task_once) {
  for (const Index threads : {1, 2, 5}) {
    Team team(threads);
    for (const Index count : {0, 1, 2, 1000}) {
      std::vector<int> visits(count, 0);
      team.run(count, [&](Index task) { ++visits[task]; });
      CHECK(all_are_one(visits));
    }
  }
}

TEST(team_splits_at_multiples_of_the_grain) {
  Team team(3);
  for (const double cycles : {0.0, 1e3, 1e9}) {
    std::vector<int> visits(1001, 0);
    team.split(1001, cycles, 48, [&](Index begin, Index end) {
      CHECK(begin % 48 == 0 && begin < end);
      for (Index at = begin; at < end; ++at) ++visits[at];
    });
    CHECK(all_are_one(visits));
  }
}

TEST(team_runs_nested_loops) {
  Team team(4);
  std::vector<int> visits(5 * 7 * 11, 0);
  team.run(5, [&](Index a) {
    team.run(7, [&](Index b) { team.run(11, [&](Index c) { ++visits[(a * 7 + b) * 11 + c]; }); });
  });
  CHECK(all_are_one(visits));
}

TEST(team_sends_idle_threads_into_an_inner_loop) {
  Team team(3);
  std::atomic<int> arrived{0};
  team.run(2, [&](Index outer) {
    if (outer == 1) return;
    team.run(3, [&](Index) {
      ++arrived;
      CHECK(wait_until([&] { return arrived == 3; }));
    });
  });
}

TEST(team_hands_an_exception_to_the_caller_and_stops) {
  for (const Index threads : {1, 3}) {
    Team team(threads);
    std::atomic<Index> started{0};
    const auto inner = [&](Index task) {
      ++started;
      if (task == 0) throw Interrupt{};
      wait_until([&] { return team.checkpoint(), false; });
    };
    CHECK(throws<Interrupt>([&] { team.run(50, [&](Index) { team.run(50, inner); }); }));
    CHECK(started <= threads);
  }
}

TEST(team_hands_over_an_exception_from_a_worker) {
  Team team(2);
  std::atomic<bool> thrown{false};
  CHECK(throws<Interrupt>([&] {
    team.run(2, [&](Index) {
      if (team.on_calling_thread()) {
        wait_until([&] { return thrown.load(); });
        return;
      }
      thrown = true;
      throw Interrupt{};
    });
  }));
}

TEST(team_beats_on_the_calling_thread_and_may_be_interrupted) {
  for (const Index threads : {1, 3}) {
    const auto caller = std::this_thread::get_id();
    int beats = 0;
    Team team(threads, [&] {
      CHECK(std::this_thread::get_id() == caller);
      if (++beats == 2) throw Interrupt{};
    });
    const auto endless = [&](Index) { wait_until([&] { return team.checkpoint(), false; }); };
    CHECK(throws<Interrupt>([&] { team.run(3, endless); }));
    CHECK(beats >= 2);
  }
}

}  // namespace
}  // namespace svmcore::tests
