#pragma once

#include "product/training_rows.hpp"

namespace svmcore {

// Rows that will meet many batches of sources, kept in the form that makes this cheapest.
//
// As a rule the sources are packed and the targets stream past them. Wide sparse targets are
// packed instead, because an inverted index pays in proportion to the rows that it holds.
template <class T>
class Targets {
 public:
  Targets(const TrainingRows& data, Indices members, Team& team);

  Index size() const { return rows_.size(); }

  // The other side of the product, for the methods below.
  Panels<T> sources(Indices members, Team& team) const { return prepare(members, !packed_, team); }

  // Ranges of targets begin at a multiple of this.
  Index grain() const;
  // Shares out the targets, each of which meets about `sources` sources.
  void split(Index sources, Team& team, const std::function<void(Index, Index)>& task) const;

  // rows[s][t - begin] = k(source s, target t).
  void write_rows(const Panels<T>& sources, Index begin, Index end, T* const* rows,
                  Team& team) const;

  // sums[t] += sum over s of coefficients[s] k(source s, target t), on all threads.
  void add(const Panels<T>& sources, Doubles coefficients, double* sums, Team& team) const;

 private:
  Panels<T> prepare(Indices members, bool packed, Team& team) const;

  const TrainingRows& data_;
  Gram<T> gram_;
  bool packed_;
  Panels<T> rows_;
};

}  // namespace svmcore
