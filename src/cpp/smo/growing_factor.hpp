#pragma once

#include "base/buffer.hpp"
#include "base/team.hpp"

namespace svmcore {

// A = L S L' for a symmetric matrix that gains rows, where S is a diagonal of signs that are known
// in advance. With only plus signs, L is Cholesky's factor. A row with a minus sign is a linear
// constraint on the rows with plus signs.
template <class T>
class GrowingFactor {
 public:
  Index size() const { return std::ssize(signs_); }

  // Adds `count` rows of one sign. entries[k * stride + c] is A[k][size() + c], for all rows k, old
  // and new. Returns false if a pivot has the wrong sign, after which the factor is of no use.
  bool append(const T* entries, Index stride, Index count, T sign, Team& team);

  // Replaces b by the solution of A x = b.
  void solve(std::span<double> b, Team& team) const;

 private:
  struct Block {
    Index first;
    Index end;
    Buffer<T> rows;  // each has `end` entries

    const T* row(Index index) const { return rows.data() + (index - first) * end; }
  };
  class Columns;

  std::vector<Block> blocks_;
  std::vector<T> signs_;
};

}  // namespace svmcore
