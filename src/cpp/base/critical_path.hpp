#pragma once

#include <functional>

#include "base/types.hpp"

namespace svmcore {

// How long some work would take if every task of a loop had a core of its own. While one exists,
// the teams of one thread that its thread makes run their loops through it. It counts processor
// time, so other programs do not disturb it. It knows nothing of memory's bandwidth.
class CriticalPath {
 public:
  // Loops are cut as for so many threads.
  static constexpr Index kThreads = 128;

  CriticalPath();
  ~CriticalPath();
  CriticalPath(const CriticalPath&) = delete;
  CriticalPath& operator=(const CriticalPath&) = delete;

  // Null if this thread has none.
  static CriticalPath* current();

  // Seconds since it was made.
  double work() const;
  double length() const { return work() - shared_; }

  void run(Index count, const std::function<void(Index)>& task);

 private:
  CriticalPath* outer_;
  double began_ = 0;
  double shared_ = 0;  // the work that lies beside the path
};

}  // namespace svmcore
