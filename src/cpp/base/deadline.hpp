#pragma once

#include "base/monitor.hpp"

namespace svmcore {

// Breaks off a long product. The solver that started the product catches it.
struct Overdue : std::exception {};

// When one problem has to end: at a time on the monitor's clock, or when the observer says so.
struct Deadline {
  const Monitor* monitor = nullptr;  // null if it never has to
  double seconds = kInfinity;

  bool reached() const { return monitor != nullptr && monitor->seconds() >= end(); }

  // A fit that is winding up gets a little longer, since it may be about to complete its report.
  bool overdue() const { return monitor != nullptr && monitor->seconds() > 1.1 * end() + 0.02; }
  // Not for the tasks of a Team's loop, in which an exception ends the whole call.
  void throw_if_overdue() const {
    if (overdue()) throw Overdue();
  }

 private:
  double end() const { return std::min(seconds, monitor->stopped_at()); }
};

}  // namespace svmcore
