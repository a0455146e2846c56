#pragma once

#include <algorithm>

#include "base/types.hpp"

namespace svmcore {

// Adjacent classes in the subproblem of one decision function.
struct Part {
  Index function = 0;
  Range classes{0, 1};
  Index slot = 0;  // their coefficients for this function lie in this row of a table [slot][member]
  Index sign = 0;  // their target, +1 or -1; with 0 each member has its own

  // Class c begins at class_starts[c].
  Range members(Indices class_starts) const {
    return {class_starts[classes.begin], class_starts[classes.end]};
  }
};

// Which classes each function is trained on. python/svmcore/_spec/schemes.py makes the parts, and
// nothing here depends on which scheme they spell. A task without classes counts as having one.
class Scheme {
 public:
  // The parts come in the order of their functions and classes, and fill every slot of every class.
  // If the functions `vote`, each is one class against another, and the most wins decide.
  explicit Scheme(std::vector<Part> parts = {Part{}}, bool vote = false)
      : parts_(std::move(parts)), votes_(vote) {
    Index filled = 0;
    for (Index k = 0; k < std::ssize(parts_); ++k) {
      const Part& part = parts_[k];
      const bool continues = k > 0 && part.function == parts_[k - 1].function;
      require(continues ? part.classes.begin >= parts_[k - 1].classes.end
                        : part.function == std::ssize(first_part_) && part.classes.begin >= 0,
              "the parts of a scheme are out of order");
      require(part.classes.size() > 0 && part.slot >= 0 && std::abs(part.sign) <= 1,
              "a part of a scheme is not valid");
      if (!continues) first_part_.push_back(k);
      classes_ = std::max(classes_, part.classes.end);
      slots_ = std::max(slots_, part.slot + 1);
      filled += part.classes.size();
    }
    first_part_.push_back(std::ssize(parts_));
    require(filled > 0 && filled == classes_ * slots_, "a scheme must fill each slot once");
    for (Index function = 0; votes_ && function < functions(); ++function) {
      require(is_pair(function), "only pairs of classes can vote");
    }
  }

  Index classes() const { return classes_; }
  Index slots() const { return slots_; }
  Index functions() const { return std::ssize(first_part_) - 1; }
  bool votes() const { return votes_; }

  std::span<const Part> parts() const { return parts_; }
  std::span<const Part> parts_of(Index function) const {
    const Index first = first_part_[function];
    return parts().subspan(first, first_part_[function + 1] - first);
  }

  // Whether the function is trained on two classes and no more.
  bool is_pair(Index function) const {
    const std::span<const Part> own = parts_of(function);
    return own.size() == 2 && own[0].classes.size() == 1 && own[1].classes.size() == 1;
  }

 private:
  std::vector<Part> parts_;
  std::vector<Index> first_part_;  // by function
  Index classes_ = 0;
  Index slots_ = 0;
  bool votes_;
};

}  // namespace svmcore
