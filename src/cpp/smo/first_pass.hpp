#pragma once

#include "base/tuning.hpp"
#include "smo/rows.hpp"

namespace svmcore {

// Goes once through the rows, a sample in each round, for as long as that pays.
//
// On noisy data most support vectors end at a bound, where their terms nearly cancel. The worst
// violators are only the rows on the wrong side: a few of them shift the function so far that the
// others stay where they are. A sample also holds the rows that balance them, so that almost all
// of its support vectors reach their bound in one move.
class FirstPass {
 public:
  explicit FirstPass(bool wanted) : ended_(!wanted) {}

  bool goes_on(Index active, Index size) const {
    return !ended_ && seen_ < active && active >= kTuning.first_pass.fewest_samples * size;
  }

  Sample next_sample(Index size) const { return {seen_, size}; }

  // `settled` variables went from one bound to the other.
  void record(const Sample& sample, Index settled) {
    seen_ += sample.size;
    ended_ = static_cast<double>(settled) <
             kTuning.first_pass.least_settled * static_cast<double>(sample.size);
  }

 private:
  Index seen_ = 0;
  bool ended_;
};

}  // namespace svmcore
