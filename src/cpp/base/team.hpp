#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/types.hpp"

namespace svmcore {

class CriticalPath;

// In a library that is loaded late, glibc allocates a thread's variables on first use, and ends the
// process if it cannot. Throwing std::bad_alloc uses some, so each thread claims them early.
// Destructors of such variables are registered in the same way: no thread_local may have one.
void claim_thread_storage();

// The threads of one call into the library. They start when first needed and end with the call, so
// nothing survives into a forked child and concurrent calls share nothing.
//
// Loops may nest: a thread with nothing to do joins any open loop. The first exception on any
// thread stops all of them, and reaches the caller unchanged.
class Team {
 public:
  // `heartbeat` runs about twenty times a second on the calling thread. It may throw.
  explicit Team(Index threads, std::function<void()> heartbeat = {});
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  Index size() const { return size_; }
  bool on_calling_thread() const { return std::this_thread::get_id() == caller_; }

  // Calls task(0) ... task(count - 1), started in this order.
  void run(Index count, const std::function<void(Index)>& task);

  // Covers [0, count) with calls task(begin, end), cut at multiples of `grain`. The cuts depend on
  // the team's size, so results must not depend on them: use `run` for sums across items.
  void split(Index count, double cycles_per_item, Index grain,
             const std::function<void(Index, Index)>& task);

  // The length of the pieces of [0, count) that give every thread a few, for loops in which each
  // piece has a fixed cost. Results must not depend on it either.
  Index piece_length(Index count, Index shortest, Index grain) const;

  // Throws if the call is being abandoned. Long serial loops call it every few milliseconds.
  void checkpoint();

  // Says that no loop will follow soon, so that idle threads sleep at once and leave the cores
  // free.
  void rest() { resting_ = true; }

 private:
  struct Loop;
  using Clock = std::chrono::steady_clock;

  Index threads_to_feed() const;
  void start_workers(Index wanted, std::unique_lock<std::mutex>& lock);
  bool settle_in();
  void share(Loop& loop);
  void work_on(Loop& loop);
  bool help(int below_depth);
  void serve();
  void fail() noexcept;

  Index size_;
  std::function<void()> heartbeat_;
  std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point last_heartbeat_ = Clock::now();
  CriticalPath* path_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable settled_;
  std::vector<std::thread> workers_;
  Index workers_tried_ = 0;
  Index workers_settled_ = 0;
  std::vector<Loop*> open_loops_;
  std::exception_ptr failure_;
  Index sleepers_ = 0;
  std::atomic<std::uint64_t> loops_opened_{0};
  std::atomic<bool> failed_{false};
  std::atomic<bool> resting_{false};
  std::atomic<bool> closing_{false};
};

}  // namespace svmcore
