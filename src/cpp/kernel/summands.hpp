#pragma once

#include "kernel/plan.hpp"

namespace svmcore {

// weight exp(-sum over measures of gamma |x - z|^2).
struct Gaussian {
  double weight = 1;
  std::vector<double> gammas;  // by measure
};

// A kernel as a sum, with its terms sorted by the ways in which they can be computed.
struct Summands {
  std::vector<Gaussian> gaussians;  // no two with the same gammas
  std::vector<double> linear;       // by measure, the weight of x . z
  double constant = 0;
  std::vector<std::vector<Node>> others;

  explicit Summands(const Expression& expression);

  bool has_affine_part() const;
  // Whether the kernel is one Gaussian and nothing else.
  bool is_one_gaussian() const {
    return gaussians.size() == 1 && others.empty() && !has_affine_part();
  }
};

}  // namespace svmcore
