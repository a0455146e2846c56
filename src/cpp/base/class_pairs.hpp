#pragma once

#include "base/types.hpp"

namespace svmcore {

// One-against-one. The pairs come as (0, 1), (0, 2) ... (k - 2, k - 1). A row of one class has
// k - 1 coefficients, one for each rival class; `slot` says which. With a single class, as in
// regression, there is one problem and one slot.
struct ClassPairs {
  Index classes;

  Index count() const { return std::max<Index>(classes * (classes - 1) / 2, 1); }
  Index slots() const { return std::max<Index>(classes - 1, 1); }

  static Index slot(Index own, Index rival) { return rival > own ? rival - 1 : rival; }

  Index pair_in_slot(Index own, Index slot) const {
    const Index first = std::min(own, slot);
    const Index second = slot >= own ? slot + 1 : own;
    return first * (2 * classes - first - 1) / 2 + second - first - 1;
  }

  // As in scikit-learn, a positive value means the second of two classes, but the first of a pair
  // among more.
  bool first_is_positive() const { return classes > 2; }
};

}  // namespace svmcore
