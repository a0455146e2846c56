#pragma once

#include "predict/expansion.hpp"

namespace svmcore {

// Bounds on how far sums in float32 may lie from those in float64.
//
// Most values of a Gaussian are far below the largest, so its errors are measured against the sizes
// of the terms. An expansion then has one more output for each class, which sums those.
class RoughErrors {
 public:
  static bool uses_sizes(const Support& support) {
    const std::vector<Node>& nodes = support.plan().expression().nodes;
    return nodes.size() == 1 && nodes[0].op == Node::Op::gaussian;
  }
  static void add_share(const Support& support, Index output,
                        std::vector<Expansion::Share>& shares) {
    if (uses_sizes(support))
      shares.push_back({output, [&support](Index vector) { return support.weight(vector); }});
  }
  // What each kernel value may be left out at. Together they seldom put a label in doubt.
  static double negligible(const Support& support) {
    return support.decay() ? 1e-3 / std::reduce(support.masses().begin(), support.masses().end())
                           : 0;
  }

  RoughErrors(const Support& support, Team& team)
      : support_(support),
        largest_(support.extents(team)),
        own_(largest_.size()),
        by_class_(support.masses().size()),
        summing_(2 * rounding_of(static_cast<double>(support.size()) + 2) +
                 rounding_of(kBlockRows + 2, kUnit32)),
        floor_(2 * kLeastGaussian + 2 * negligible(support)) {}

  // How far what the vectors of each class add to any sum of one query may be off. The sizes of
  // class c are sizes[c * stride].
  Doubles of(const Points<float>& batch, Index query, const double* sizes, Index stride) {
    std::ranges::fill(own_, Extent{});
    include_point(support_.plan(), batch, query, own_);
    const ValueBound bound = bound_values(support_.plan(), own_, largest_, Precision::float32);
    // The label is to be that of float64, so its errors count too. They are far smaller.
    const double error = bound.error * (1 + 0x1p-20) + summing_ * bound.size;
    const bool relative = uses_sizes(support_);
    for (Index c = 0; c < std::ssize(by_class_); ++c) {
      const double mass = support_.masses()[c];
      const double size =
          relative ? sizes[c * stride] * bound.size * bound.size * (1 + summing_) : mass;
      by_class_[c] = error * size + floor_ * mass;
    }
    return by_class_;
  }

 private:
  const Support& support_;
  Extents largest_;
  std::vector<Extent> own_;
  std::vector<double> by_class_;
  double summing_;
  double floor_;
};

}  // namespace svmcore
