#pragma once

#include <cmath>

#include "base/types.hpp"

namespace svmcore {

// How fast the rounds close the gap, by their estimated cycles and not by a clock.
class Pace {
 public:
  void record(double cycles, double gap, Index free) {
    spent_ += cycles;
    least_gap_ = std::min(least_gap_, gap);
    if (marks_.empty() || spent_ > kSpacing * marks_.back().spent)
      marks_.push_back({spent_, least_gap_, free});
  }

  double spent() const { return spent_; }

  // To reach `target`, if the gap goes on falling geometrically as in the latter half of the work.
  double cycles_left(double target) const {
    const auto half = std::ranges::upper_bound(marks_, spent_ / 2, {}, &Mark::spent);
    if (half == marks_.begin() || !(least_gap_ > target)) return 0;
    const Mark& mark = *std::prev(half);
    return (spent_ - mark.spent) * std::log(least_gap_ / target) / std::log(mark.gap / least_gap_);
  }

  // The fewest and the most during the last `share` of the work.
  std::pair<Index, Index> free_variables_since(double share) const {
    std::pair range{std::numeric_limits<Index>::max(), Index{0}};
    for (auto mark = marks_.rbegin(); mark != marks_.rend(); ++mark) {
      range = {std::min(range.first, mark->free), std::max(range.second, mark->free)};
      if (mark->spent < (1 - share) * spent_) break;
    }
    return range;
  }

  // Rows that come back can widen the gap. The marks move with it, which keeps the pace.
  void widen_to(double gap) {
    if (!(gap > least_gap_)) return;
    for (Mark& mark : marks_) mark.gap *= gap / least_gap_;
    least_gap_ = gap;
  }

 private:
  static constexpr double kSpacing = 1.1;
  struct Mark {
    double spent;
    double gap;
    Index free;
  };

  std::vector<Mark> marks_;
  double spent_ = 0;
  double least_gap_ = kInfinity;
};

}  // namespace svmcore
