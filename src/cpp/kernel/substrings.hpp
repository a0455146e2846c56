#pragma once

#include "base/numbering.hpp"
#include "base/team.hpp"
#include "kernel/sequences.hpp"

namespace svmcore {

// Which words a string has as features, and with what values.
struct SubstringRule {
  enum class Kind : std::uint8_t {
    // Each word of `length` letters: how often it occurs.
    spectrum,
    // Each word of `length` letters of the alphabet: how often it occurs with at most `mismatches`.
    mismatch,
    // Each word of d <= D = `length` letters at each position: sqrt(2 (D - d + 1) / (D (D + 1))).
    weighted_degree,
  };
  Kind kind = Kind::spectrum;
  Index length = 1;
  Index mismatches = 0;
  std::u32string alphabet;
};

// The words of some reference strings, each with a column of its own.
//
// Words are nodes of a trie, so no two collide, however long they are. The words of another string
// that no reference has count only towards its norm, and share the last column for that. Dot
// products with the references, and of a string with itself, are therefore exact.
class Vocabulary {
 public:
  Vocabulary(SubstringRule rule, const Sequences& references, Team& team);

  FeatureTable features(const Sequences& strings, Team& team) const;

 private:
  void number_by_position(const Sequences& references, Team& team);
  FeatureTable features_by_position(const Sequences& strings, Team& team) const;

  SubstringRule rule_;
  Numbering prefixes_;  // nodes that only lead to words
  Numbering words_;
  std::vector<Numbering> by_position_;  // in their place, for the weighted degree
};

}  // namespace svmcore
