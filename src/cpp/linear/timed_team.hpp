#pragma once

#include "base/monitor.hpp"
#include "base/team.hpp"

namespace svmcore::linear {

struct OutOfTime : std::exception {};

// A Team as one problem sees it: its loops end at the problem's deadline, and throw OutOfTime. That
// exception never passes through the Team, which would abandon all other problems too.
class TimedTeam {
 public:
  TimedTeam(Team& team, const Monitor& monitor, double deadline = kInfinity)
      : team_(team), monitor_(monitor), deadline_(deadline) {}

  Index size() const { return team_.size(); }
  // For a short loop that must not be left half done.
  Team& untimed() { return team_; }
  void set_deadline(double deadline) { deadline_ = deadline; }

  void checkpoint() {
    team_.checkpoint();
    if (is_late()) throw OutOfTime();
  }

  template <class Task>
  void run(Index count, const Task& task) {
    team_.run(count, [&](Index k) { attempt(task, k); });
    if (is_late()) throw OutOfTime();
  }

  template <class Task>
  void split(Index count, double cycles_per_item, Index grain, const Task& task) {
    team_.split(count, cycles_per_item, grain,
                [&](Index begin, Index end) { attempt(task, begin, end); });
    if (is_late()) throw OutOfTime();
  }

 private:
  bool is_late() const { return deadline_ < kInfinity && monitor_.seconds() >= deadline_; }

  template <class Task, class... Arguments>
  void attempt(const Task& task, Arguments... arguments) const {
    try {
      if (!is_late()) task(arguments...);
    } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the loop's end throws it again
    }
  }

  Team& team_;
  const Monitor& monitor_;
  double deadline_;
};

}  // namespace svmcore::linear
