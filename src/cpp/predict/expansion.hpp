#pragma once

#include "predict/support.hpp"

namespace svmcore {

// Several sums of kernel values, its *outputs*, over all or some of a model's support vectors.
//
// Queries lie across the vector lanes and the support vectors stream past them, each once however
// many outputs use it. A lane's arithmetic is its own, so a row scores the same alone as in a
// batch.
class Expansion {
 public:
  // An output that the vectors of a class take part in, and their coefficients in it.
  struct Share {
    Index output;
    std::function<double(Index vector)> coefficient;
  };
  // `vectors` rises.
  Expansion(const Support& support, std::vector<Index> vectors,
            const std::function<std::vector<Share>(Index own_class)>& shares_of);

  // For one query, in float32.
  double cycles() const;

  // Shows one batch: output o of its query q is values[o * stride + q].
  template <class T>
  using Use = std::function<void(const Points<T>& batch, const double* values, Index stride)>;

  // The outputs below `outputs`. If the support has a decay, kernel values of up to `negligible`
  // may be left out. In float64 all of those are, so that a sum does not depend on its batch.
  template <class T>
  void evaluate(const Inputs& queries, Indices picked, Index outputs, double negligible, Team& team,
                const Use<T>& use) const;

 private:
  // The nonzero coefficients of one output within a bundle of adjacent vectors.
  struct Run {
    Index output;
    Index first_term;
    Index terms;
  };
  template <class T>
  class Batch;

  const Support& support_;
  std::vector<Index> vectors_;
  std::vector<Index> first_run_;  // by bundle, like the next
  std::vector<Box> boxes_;        // if there is a decay
  std::vector<Run> runs_;
  std::vector<std::uint8_t> term_places_;  // in their bundle
  std::tuple<std::vector<float>, std::vector<double>> term_coefficients_;
};

}  // namespace svmcore
