#pragma once

#include "base/types.hpp"

namespace svmcore {

// Numbers distinct keys 0, 1, 2 ... in the order in which they come.
class Numbering {
 public:
  Index size() const { return size_; }

  // The key's number, or -1.
  Index find(std::uint64_t key) const { return slots_[slot_of(key)].number; }

  Index insert(std::uint64_t key) {
    if (2 * size_ >= std::ssize(slots_)) grow();
    Slot& slot = slots_[slot_of(key)];
    if (slot.number < 0) slot = {.key = key, .number = size_++};
    return slot.number;
  }

 private:
  struct Slot {
    std::uint64_t key = 0;
    Index number = -1;
  };

  std::size_t slot_of(std::uint64_t key) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = scramble(key) & mask;
    while (slots_[at].number >= 0 && slots_[at].key != key) at = (at + 1) & mask;
    return at;
  }

  void grow() {
    std::vector<Slot> old(2 * slots_.size());
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.number >= 0) slots_[slot_of(slot.key)] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(64);
  Index size_ = 0;
};

}  // namespace svmcore
