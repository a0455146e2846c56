#pragma once

#include "base/class_pairs.hpp"
#include "kernel/gram.hpp"

namespace svmcore {

// Evaluates all decision functions of a kernel model, in float64.
//
// Queries lie across the vector lanes and the support vectors stream past them, each once however
// many pairs use it. A lane's arithmetic is its own, so a row scores the same alone as in a batch.
class Predictor {
 public:
  // Support vector s is row rows[s] of `inputs`, and those of one class are adjacent.
  // `coefficients` is [slot][s], in the layout of base/class_pairs.hpp.
  Predictor(Inputs inputs, Expression expression, std::vector<Index> rows, Indices class_starts,
            Doubles coefficients, Team& team);
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;

  const ClassPairs& layout() const { return layout_; }
  double cycles_per_query() const;

  // out[query][pair], without the intercepts.
  void decide(const Inputs& queries, double* out, Team& team) const;

 private:
  // The nonzero coefficients of one pair among a few adjacent support vectors.
  struct Run {
    Index pair;
    Index first_term;
    Index terms;
  };

  void add_block(const Block<double>& block, double* values, Index stride) const;

  Inputs inputs_;
  KernelPlan plan_;
  ClassPairs layout_;
  Points<double> support_;
  std::vector<Index> first_run_;  // for each bundle of support vectors
  std::vector<Run> runs_;
  std::vector<Index> term_vectors_;
  std::vector<double> term_coefficients_;
};

// From values[query][pair], positive for a pair's first class: votes[query][class] counts the pairs
// that the class wins, and margins[query][class] sums its decision values.
void vote(const double* values, Index queries, Index classes, double* votes, double* margins);

}  // namespace svmcore
