#include "base/critical_path.hpp"

#include <ctime>
#include <utility>

namespace svmcore {
namespace {

constexpr double kSecondsToShareLoop = 2e-6;

thread_local CriticalPath* measuring = nullptr;

}  // namespace

CriticalPath::CriticalPath() : outer_(std::exchange(measuring, this)) { began_ = work(); }

CriticalPath::~CriticalPath() { measuring = outer_; }

CriticalPath* CriticalPath::current() { return measuring; }

double CriticalPath::work() const {
  return static_cast<double>(std::clock()) / CLOCKS_PER_SEC - began_;
}

void CriticalPath::run(Index count, const std::function<void(Index)>& task) {
  const double start = length();
  double now = start;
  double longest = 0;
  for (Index item = 0; item < count; ++item) {
    task(item);
    const double before = std::exchange(now, length());
    longest = std::max(longest, now - before);
  }
  shared_ += std::max(now - start - longest - kSecondsToShareLoop, 0.0);
}

}  // namespace svmcore
