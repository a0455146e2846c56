#pragma once

#include <tuple>

#include "base/made_once.hpp"
#include "base/scheme.hpp"
#include "kernel/gram.hpp"

namespace svmcore {

// Evaluates all decision functions of a kernel model.
//
// Queries lie across the vector lanes and the support vectors stream past them, each once however
// many functions use it. A lane's arithmetic is its own, so a row scores the same alone as in a
// batch.
class Predictor {
 public:
  // Support vector s is row rows[s] of `inputs`, and those of one class are adjacent.
  // `coefficients` is [slot][s], in the scheme's slots.
  Predictor(Inputs inputs, Expression expression, std::vector<Index> rows, Scheme scheme,
            Indices class_starts, Doubles coefficients);
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;

  Index functions() const { return scheme_.functions(); }

  // out[query][function] in float64, without the intercepts.
  void decide(const Inputs& queries, double* out, Team& team) const;

  // The same, for a caller that needs only the sign of each value plus its intercept, or only the
  // winner if the functions vote. It tries float32, and repeats in float64 each query whose label
  // rounding could have changed.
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
  Scheme scheme_;

  // The outputs are the functions and then, for each class, the sum of its terms' sizes.
  std::vector<Index> first_run_;  // for each bundle of support vectors
  std::vector<Run> runs_;
  std::vector<Index> term_vectors_;
  std::vector<double> term_coefficients_;
  std::vector<double> class_masses_;  // the sums of the coefficients' sizes

  std::tuple<MadeOnce<Points<float>>, MadeOnce<Points<double>>> support_;
};

}  // namespace svmcore
