#pragma once

#include <tuple>

#include "base/class_pairs.hpp"
#include "base/made_once.hpp"
#include "kernel/gram.hpp"

namespace svmcore {

// Evaluates all decision functions of a kernel model.
//
// Queries lie across the vector lanes and the support vectors stream past them, each once however
// many pairs use it. A lane's arithmetic is its own, so a row scores the same alone as in a batch.
class Predictor {
 public:
  // Support vector s is row rows[s] of `inputs`, and those of one class are adjacent.
  // `coefficients` is [slot][s], in the layout of base/class_pairs.hpp.
  Predictor(Inputs inputs, Expression expression, std::vector<Index> rows, Indices class_starts,
            Doubles coefficients);
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;

  const ClassPairs& layout() const { return layout_; }

  // out[query][pair] in float64, without the intercepts.
  void decide(const Inputs& queries, double* out, Team& team) const;

  // The same, for a caller that needs only the sign of a value plus its intercept, or the winner of
  // the pairs' vote. It tries float32, and repeats in float64 each query whose label rounding could
  // have changed.
  void decide_labels(const Inputs& queries, Doubles intercepts, double* out, Team& team) const;

 private:
  // The nonzero coefficients of one output among a few adjacent support vectors.
  struct Run {
    Index output;
    Index first_term;
    Index terms;
  };
  // Shows one batch: output o of its query q is values[o * stride + q].
  template <class T>
  using Use = std::function<void(const Points<T>& batch, const double* values, Index stride)>;

  void add_run(Index output, Range vectors, const std::function<double(Index)>& coefficient);
  template <class T>
  const Points<T>& support(Team& team) const;
  template <class T>
  void add_block(const Block<T>& block, Index outputs, double* values, Index stride) const;
  template <class T>
  void evaluate(const Inputs& queries, Indices picked, Index outputs, Team& team,
                const Use<T>& use) const;
  std::vector<Index> decide_roughly(const Inputs& queries, std::vector<Index> picked,
                                    Doubles intercepts, double* out, Team& team) const;
  void decide_exactly(const Inputs& queries, Indices picked, double* out, Team& team) const;

  Inputs inputs_;
  std::vector<Index> rows_;
  KernelPlan plan_;
  ClassPairs layout_;

  // The outputs are the pairs and then, for each class, the sum of its terms' sizes.
  std::vector<Index> first_run_;  // for each bundle of support vectors
  std::vector<Run> runs_;
  std::vector<Index> term_vectors_;
  std::vector<double> term_coefficients_;
  std::vector<double> class_masses_;  // the sums of the coefficients' sizes

  std::tuple<MadeOnce<Points<float>>, MadeOnce<Points<double>>> support_;
};

// From values[query][pair], positive for a pair's first class: votes[query][class] counts the pairs
// that the class wins, and margins[query][class] sums its decision values.
void vote(const double* values, Index queries, Index classes, double* votes, double* margins);

}  // namespace svmcore
