#include "base/team.hpp"

#ifndef _WIN32
#include <sys/resource.h>
#endif

#include <algorithm>
#include <array>
#include <cstdlib>
#include <system_error>

#include "base/critical_path.hpp"

namespace svmcore {
namespace {

using namespace std::chrono_literals;

constexpr auto kHeartbeatInterval = 50ms;
constexpr auto kSpinBeforeSleep = 3ms;
constexpr double kSmallestTaskCycles = 2e4;  // below this, handing over costs more than it saves
constexpr double kLargestTaskCycles = 3e7;   // above this, Ctrl-C would wait
constexpr Index kTasksPerThread = 6;
constexpr std::size_t kRoomForThreadStorage = 1 << 16;

// How many loops enclose the code that this thread is running.
thread_local int loop_depth = 0;

class DepthScope {
 public:
  explicit DepthScope(int depth) : outer_(loop_depth) { loop_depth = depth; }
  ~DepthScope() { loop_depth = outer_; }
  DepthScope(const DepthScope&) = delete;
  DepthScope& operator=(const DepthScope&) = delete;

 private:
  int outer_;
};

// A short wait. It yields now and then, in case the cores are oversubscribed.
void relax(Index spins) {
  if (spins % 64 == 63) std::this_thread::yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

bool memory_is_capped() {
#ifdef _WIN32
  return false;
#else
  return std::ranges::any_of(std::array{RLIMIT_AS, RLIMIT_DATA}, [](auto resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  });
#endif
}

// Even `new (std::nothrow)` throws inside, which a thread without its storage cannot do.
bool has_room_for_thread_storage() {
  void* volatile trial = std::malloc(kRoomForThreadStorage);
  const bool found = trial != nullptr;
  std::free(trial);
  return found;
}

}  // namespace

// Not inlined, or the compiler might look the storage up before the test for room.
[[gnu::noinline]] void claim_thread_storage() {
  [[maybe_unused]] const volatile int touched = loop_depth + std::uncaught_exceptions();
}

struct Team::Loop {
  const std::function<void(Index)>& task;
  Index count;
  int depth;
  std::atomic<Index> next{0};
  std::atomic<Index> helpers{0};
};

Team::Team(Index threads, std::function<void()> heartbeat)
    : size_(std::max<Index>(threads, 1)),
      heartbeat_(std::move(heartbeat)),
      path_(size_ == 1 ? CriticalPath::current() : nullptr) {
  claim_thread_storage();
}

Team::~Team() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void Team::checkpoint() {
  if (failed_.load()) std::rethrow_exception(failure_);
  if (!heartbeat_ || !on_calling_thread()) return;
  if (Clock::now() - last_heartbeat_ < kHeartbeatInterval) return;
  heartbeat_();
  last_heartbeat_ = Clock::now();
}

void Team::fail() noexcept {
  const std::scoped_lock lock(mutex_);
  if (failed_) return;
  failure_ = std::current_exception();
  failed_ = true;
}

void Team::run(Index count, const std::function<void(Index)>& task) {
  if (count <= 1) {
    checkpoint();
    if (count == 1) task(0);
    return;
  }
  if (path_ != nullptr) {
    checkpoint();
    return path_->run(count, task);
  }
  Loop loop{.task = task, .count = count, .depth = loop_depth + 1};
  if (size_ == 1) {
    work_on(loop);
  } else {
    share(loop);
  }
  if (failed_.load()) std::rethrow_exception(failure_);
}

Index Team::threads_to_feed() const { return path_ != nullptr ? CriticalPath::kThreads : size_; }

Index Team::piece_length(Index count, Index shortest, Index grain) const {
  const Index pieces = 1 + (threads_to_feed() - 1) * kTasksPerThread;
  return round_up(std::max(ceil_div(count, pieces), shortest), grain);
}

void Team::split(Index count, double cycles_per_item, Index grain,
                 const std::function<void(Index, Index)>& task) {
  if (count <= 0) return;
  const double cycles = static_cast<double>(count) * cycles_per_item;
  const auto worthwhile = static_cast<Index>(cycles / kSmallestTaskCycles);
  const auto needed = static_cast<Index>(cycles / kLargestTaskCycles) + 1;
  const Index threads = threads_to_feed();
  const Index wanted = threads == 1 ? 1 : threads * kTasksPerThread;
  const Index length =
      round_up(ceil_div(count, std::max(needed, std::min(worthwhile, wanted))), grain);
  run(ceil_div(count, length),
      [&](Index part) { task(part * length, std::min(count, (part + 1) * length)); });
}

// Under a cap, a task could take the room that a new thread has just found. So then all threads
// start at once, and before any task does.
void Team::start_workers(Index wanted, std::unique_lock<std::mutex>& lock) {
  if (wanted <= workers_tried_) return;
  const bool capped = memory_is_capped();
  workers_tried_ = capped ? size_ - 1 : wanted;
  try {
    while (std::ssize(workers_) < workers_tried_) {
      workers_.emplace_back([this] {
        if (settle_in()) serve();
      });
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
  }
  if (capped) settled_.wait(lock, [this] { return workers_settled_ == std::ssize(workers_); });
}

// Whether this new thread may work.
bool Team::settle_in() {
  const std::scoped_lock lock(mutex_);
  const bool has_room = has_room_for_thread_storage();
  if (has_room) claim_thread_storage();
  ++workers_settled_;
  settled_.notify_one();
  return has_room;
}

void Team::share(Loop& loop) {
  bool anyone_asleep = false;
  {
    std::unique_lock lock(mutex_);
    start_workers(std::min(size_ - 1, loop.depth > 1 ? size_ : loop.count - 1), lock);
    open_loops_.push_back(&loop);
    resting_ = false;
    ++loops_opened_;
    anyone_asleep = sleepers_ > 0;
  }
  if (anyone_asleep) wake_.notify_all();
  work_on(loop);
  {
    const std::scoped_lock lock(mutex_);
    std::erase(open_loops_, &loop);
  }
  std::uint64_t seen = 0;
  for (Index spins = 0; loop.helpers.load() > 0; ++spins) {
    if (const std::uint64_t opened = loops_opened_.load(); opened != seen) {
      if (!help(loop.depth)) seen = opened;
    }
    relax(spins);
    if (spins % 1024 != 1023) continue;
    try {
      checkpoint();
    } catch (...) {
      fail();
    }
  }
}

void Team::work_on(Loop& loop) {
  const DepthScope scope(loop.depth);
  try {
    for (Index item = loop.next++; item < loop.count; item = loop.next++) {
      checkpoint();
      loop.task(item);
    }
  } catch (...) {
    loop.next = loop.count;
    fail();
  }
}

// Joins the outermost open loop that lies deeper than `below_depth`. A thread that waits for its
// own loop must not start a task of an enclosing one, which could hold it for a long time.
bool Team::help(int below_depth) {
  Loop* chosen = nullptr;
  {
    const std::scoped_lock lock(mutex_);
    for (Loop* loop : open_loops_) {
      const bool eligible = loop->depth > below_depth && loop->next.load() < loop->count;
      if (eligible && (chosen == nullptr || loop->depth < chosen->depth)) chosen = loop;
    }
    if (chosen == nullptr) return false;
    ++chosen->helpers;
  }
  work_on(*chosen);
  --chosen->helpers;
  return true;
}

void Team::serve() {
  while (!closing_.load()) {
    const std::uint64_t seen = loops_opened_.load();
    if (help(0)) continue;
    const auto has_work = [&] { return loops_opened_.load() != seen || closing_.load(); };
    const auto give_up = Clock::now() + kSpinBeforeSleep;
    for (Index spins = 0;
         !has_work() && !resting_.load() && (spins % 64 != 0 || Clock::now() < give_up); ++spins) {
      relax(spins);
    }
    if (has_work()) continue;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, has_work);
    --sleepers_;
  }
}

}  // namespace svmcore
