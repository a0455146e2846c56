#pragma once

#include "predict/duels.hpp"

namespace svmcore {

// Evaluates the decision functions of a kernel model. Equal queries are evaluated once.
class Predictor {
 public:
  // Support vector s is row rows[s] of `inputs`, and those of one class are adjacent.
  // `coefficients` is [slot][s], in the scheme's slots.
  Predictor(Inputs inputs, Expression expression, Indices rows, Scheme scheme, Indices class_starts,
            Doubles coefficients);
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;

  Index functions() const { return scheme_.functions(); }

  // out[query][function] in float64, without the intercepts.
  void decide(const Inputs& queries, double* out, Team& team) const;

  // The same, for a caller that needs only the sign of each value plus its intercept, or only the
  // winner if the functions vote. It tries float32, and repeats in float64 each query whose label
  // rounding could have changed. Values that cannot change the winner may be left at zero.
  void decide_labels(const Inputs& queries, Doubles intercepts, double* out, Team& team) const;

 private:
  Expansion all_functions() const;
  bool suits_float32() const;
  const Duels* duels_for(Index queries, Team& team) const;
  void once_for_equal_queries(const Inputs& queries, double* out, Team& team,
                              const std::function<void(std::vector<Index>)>& decide) const;
  std::vector<Index> decide_roughly(const Inputs& queries, std::vector<Index> picked,
                                    Doubles intercepts, double* out, Team& team) const;
  void decide_exactly(const Inputs& queries, Indices picked, double* out, Team& team) const;

  Scheme scheme_;
  Support support_;
  Expansion expansion_;  // an output for each function, and then those of RoughErrors
  MadeOnce<Duels> duels_;
};

}  // namespace svmcore
