#pragma once

#include "smo/inner_solver.hpp"
#include "smo/rows.hpp"

namespace svmcore {

// Puts candidates into working sets, each variable into one at most until its set is released.
class Picker {
 public:
  explicit Picker(Index variables) : number_(variables, kNone) {}

  // `number` tells the sets of one round apart.
  void admit(WorkingSet& set, const Candidate& candidate, Index number = 0) {
    if (number_[candidate.variable] != kNone) return;
    number_[candidate.variable] = static_cast<std::int16_t>(number);
    set.variables.push_back(candidate.variable);
    set.gradients.push_back(candidate.gradient);
  }

  void fill(WorkingSet& set, const Violators& violators, Index size, Index number = 0) {
    set.variables.reserve(size);
    set.gradients.reserve(size);
    violators.worst_first([&](const Candidate& candidate) {
      admit(set, candidate, number);
      return std::ssize(set.variables) < size;
    });
  }

  // Negative if it is in none.
  Index set_of(Index variable) const { return number_[variable]; }

  void release(const WorkingSet& set) {
    for (const Index v : set.variables) number_[v] = kNone;
  }

 private:
  static constexpr std::int16_t kNone = -1;

  std::vector<std::int16_t> number_;
};

}  // namespace svmcore
