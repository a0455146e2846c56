#pragma once

#include <optional>

#include "kernel/precise_sums.hpp"
#include "kernel/value_error.hpp"
#include "product/training_rows.hpp"

namespace svmcore {

// How large each member's kernel values and their rounding errors can be.
//
// The error of one value depends on the lengths of its two rows. So members are put into groups of
// about equal length, and the error of a sum is bounded group by group: one outlying row widens its
// own bound, and adds to the others' only as far as its own coefficient goes.
class KernelScales {
 public:
  // Throws if the kernel overflows.
  KernelScales(const TrainingRows& data, Team& team);
  // Takes in the members that `data` has gained since.
  void measure_new_members(Team& team);

  // Whether float32 can hold this kernel's values and operands with digits to spare, and at all.
  // Rounding errors grow with gamma |x|^2, by a law that depends on the Product. A few rows may
  // exceed the limit on it.
  bool suits_float32(double steepest_allowed) const;
  bool fits_float32() const { return all_within(1e25); }
  // The largest gamma |x|^2.
  double steepest() const { return steepest_; }
  Extents largest() const { return largest_; }
  // The typical rounding error in a member's kernel values grows in proportion to this.
  double error_scale(Index member) const { return error_scale_[member]; }

  // The terms of a sum of kernel values, as far as its error depends on them.
  struct Load {
    struct Part {
      double mass = 0;         // the sum of the coefficients' sizes
      double uncertainty = 0;  // and of their uncertainties
    };
    std::vector<Part> parts;  // by group
    Index batches = 0;        // each of which is added to the sums as one number
    Index longest_batch = Terms::kBatch;
    double skipped = 0;  // a bound on the terms that were left out
  };
  // `uncertainty` is that of every coefficient, as a share of it.
  void add_terms(Load& load, const Terms& terms, double uncertainty) const;

  // A bound on the error that adding these terms gives each target's sum. `value_errors` are those
  // that a Product gave, if any. Those of Gram's values are added unless `least_exponent` is
  // empty; for it see bound_values.
  std::vector<double> errors(Indices targets, const Load& load, Precision precision,
                             std::optional<double> least_exponent, Doubles value_errors = {}) const;

  // As kernel/precise_sums.hpp, to an accuracy of `terms.negligible`.
  std::vector<Bounded> precise_sums(Indices targets, const Terms& terms, double uncertainty,
                                    Team& team) const;

 private:
  void measure(Indices members, std::mutex& mutex);
  bool all_within(double limit) const;
  std::vector<Extent> extents_of(Index group) const;

  const TrainingRows& data_;
  Index measures_;
  std::vector<std::uint8_t> group_of_;  // by member, like the next two
  std::vector<float> error_scale_;
  std::vector<float> steepness_;
  std::vector<std::vector<Extent>> extents_;  // by group; empty if it has no member
  std::vector<Extent> largest_;
  double largest_diagonal_ = 0;
  double steepest_ = 0;
};

}  // namespace svmcore
