#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>

#include "base/types.hpp"

namespace svmcore {

// Why a solver stopped. Not converging is a result, never an exception.
enum class Status : std::uint8_t {
  optimal,
  max_iter,    // the caller's limit on steps
  max_time,    // the caller's limit on time
  stopped,     // the caller's callback asked for it
  work_limit,  // the built-in limit on steps, which makes every fit end
  rounding,    // rounding errors are as large as the tolerance
  no_margin,   // a hard or nu margin vanishes
};

// What one solved problem says of itself.
struct Report {
  Status status = Status::optimal;
  Precision precision = Precision::float64;
  double gap = 0;
  double dual_objective = 0;
  double duality_gap = 0;
  Index iterations = 0;
  Index rounds = 0;
};

struct Progress {
  Index problems = 1;
  Index problems_done = 0;
  double fraction = 0;  // of the problem that spoke last, estimated
  double gap = 0;
  Index support_vectors = 0;
  Index iterations = 0;
  double seconds = 0;
};

// Carries progress out of the solvers, and the wish to stop into them. Safe on any thread.
class Monitor {
 public:
  // Returns true to stop the fit. It runs only where `notify` is called.
  using Observer = std::function<bool(const Progress&)>;

  explicit Monitor(Observer observer = {}) : observer_(std::move(observer)) {}

  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }
  bool stop_requested() const { return stopped_at() < kInfinity; }
  double stopped_at() const { return stopped_at_.load(); }

  void expect_problems(Index count) {
    const std::scoped_lock lock(mutex_);
    progress_ = Progress{.problems = count};
  }
  void record_round(double fraction, double gap, Index support_vectors, Index new_iterations) {
    const std::scoped_lock lock(mutex_);
    progress_.fraction = fraction;
    progress_.gap = gap;
    progress_.support_vectors = support_vectors;
    progress_.iterations += new_iterations;
  }
  void record_problem_done() {
    const std::scoped_lock lock(mutex_);
    ++progress_.problems_done;
    progress_.fraction = 0;
  }

  // Shows the observer the latest progress. Call it on the thread that started the fit.
  void notify() {
    if (!observer_ || stop_requested()) return;
    std::unique_lock lock(mutex_);
    Progress latest = progress_;
    lock.unlock();
    latest.seconds = seconds();
    if (observer_(latest)) stopped_at_ = seconds();
  }

 private:
  Observer observer_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::mutex mutex_;
  Progress progress_;
  std::atomic<double> stopped_at_{kInfinity};
};

}  // namespace svmcore
