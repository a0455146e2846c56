#pragma once

#include "product/boxed_product.hpp"
#include "product/gaussian_space.hpp"

namespace svmcore {

// The *nearby* strategy: a tree over the rows, and the terms of a kernel that vanishes with
// distance, each with the product that suits it.
class Locality {
 public:
  // Null if no term vanishes. Unless it is `forced`, null too if a value would cost more than
  // `cycles_otherwise`, as measured on a sample of the rows. `largest` bounds them. With
  // `takes_guests`, rows that lie outside the present ones may become sources.
  static std::unique_ptr<Locality> find(const TrainingRows& data, Extents largest,
                                        double cycles_otherwise, bool forced, bool takes_guests,
                                        Team& team);

  Locality(const TrainingRows& data, Extents largest, bool takes_guests);

  const LocalityTree& tree() const { return *tree_; }
  // Whether the kernel is one Gaussian, and whether every value then comes from differences.
  bool is_one_gaussian() const { return summands_.is_one_gaussian(); }
  bool interpolates() const { return is_one_gaussian() && gaussians_[0].has_few_axes(); }
  // What bound_values needs to cover these products in float64, given the largest gamma |x|^2.
  double least_exponent(double steepest) const;

  template <class T>
  std::unique_ptr<Product> product() const;

 private:
  struct Part {
    std::unique_ptr<Product> product;
    double cycles;  // for a value that is not skipped
  };
  class SumOfParts;

  template <class T>
  std::vector<Part> parts() const;
  double cycles_of(Index part) const;
  double cycles_if(Doubles skipped_shares) const;
  std::vector<double> skipped_shares(Team& team) const;

  const TrainingRows& data_;
  Summands summands_;
  std::vector<GaussianSpace> gaussians_;
  std::vector<BoxedTerms> boxed_;
  std::vector<double> far_shares_;  // of the gaussians and then of the boxed terms
  Index leader_ = -1;               // the one of those with the largest, whose axes the tree has
  std::optional<LocalityTree> tree_;
};

}  // namespace svmcore
