#pragma once

#include "smo/inner_solver.hpp"
#include "smo/rows.hpp"

namespace svmcore {

// Puts candidates into working sets, each variable into one at most until its set is released.
class Picker {
 public:
  explicit Picker(Index variables) : taken_(variables, false) {}

  void admit(WorkingSet& set, const Candidate& candidate) {
    if (taken_[candidate.variable]) return;
    taken_[candidate.variable] = true;
    set.variables.push_back(candidate.variable);
    set.gradients.push_back(candidate.gradient);
  }

  void fill(WorkingSet& set, const Violators& violators, Index size) {
    violators.worst_first([&](const Candidate& candidate) {
      admit(set, candidate);
      return std::ssize(set.variables) < size;
    });
  }

  void release(const WorkingSet& set) {
    for (const Index v : set.variables) taken_[v] = false;
  }

 private:
  std::vector<bool> taken_;
};

}  // namespace svmcore
