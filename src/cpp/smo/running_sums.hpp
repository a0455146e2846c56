#pragma once

#include "product/kernel_store.hpp"

namespace svmcore {

// Keeps f = K c for the rows of one problem while the coefficients c change.
//
// Only the active rows are updated, and they lie side by side. A row that was set aside is later
// brought up to date from the net change since then, not from all of c.
class RunningSums {
 public:
  // `sums` is K c if the caller knows it, and otherwise empty. Skipped terms stay below
  // `negligible` in each update.
  RunningSums(KernelStore& store, std::vector<Index> members, std::vector<double> coefficients,
              std::vector<double> sums, Precision precision, double negligible, Team& team);

  const std::vector<Index>& active() const { return active_; }
  // By position among the active rows, and padded with zeros.
  const double* active_sums() const { return active_sums_.data(); }
  Index position_of(Index row) const { return position_[row]; }
  Index member_of(Index row) const { return members_[row]; }
  double coefficient_of(Index row) const { return coefficients_[row]; }
  double relative_cost() const { return product_->relative_cost(); }
  Precision precision() const { return precision_; }

  void set_coefficients(Indices rows, Doubles coefficients);
  // The same, but the sums wait for the next set_coefficients, which then makes one pass for both.
  void stage_coefficients(Indices rows, Doubles coefficients);
  // Appends rows that have a coefficient, at first zero, and no sum: other machines keep those.
  void add_guests(Indices members);
  // The product, with the active rows as its targets.
  Product& product();
  bool has_neighbourhoods() const { return product_->has_neighbourhoods(); }

  void keep_only(Indices positions);
  bool restore();
  double seconds_to_restore() const;

  // Replaces the sums of these rows, which must rise, by float64 ones. Returns the largest error
  // that it found, in units of the rows' error scales.
  double make_exact(Indices rows, double negligible);
  // A bound on the error that has built up in any sum; infinite if none is known.
  double drift() const { return drift_; }

  void recompute_in_float64();

  // Sums are padded to a multiple of this.
  static constexpr Index kPadding = 512;

 private:
  struct Changes {
    std::vector<Index> sources;  // members
    std::vector<double> amounts;
  };
  // The rows that left together, and the old coefficient of each row that changed from then until
  // the next such departure.
  struct Epoch {
    std::vector<Index> rows;
    std::vector<std::pair<Index, double>> old_coefficients;
  };

  Changes changes_since(Doubles earlier) const;
  void activate(std::vector<Index> rows);
  void save_active_sums();
  void add_to_active(const Changes& changes);

  KernelStore& store_;
  Team& team_;
  std::vector<Index> members_;  // by row, like the next; the guests come last
  std::vector<double> coefficients_;
  Changes staged_;
  std::vector<double> sums_;  // by row; stale for the active rows
  Precision precision_;
  double negligible_;
  double drift_ = 0;

  std::vector<Index> active_;
  std::vector<Index> position_;
  std::vector<double> active_sums_;
  std::unique_ptr<Product> product_;
  bool product_is_current_ = false;

  std::vector<Epoch> epochs_;
  std::vector<std::int32_t> noted_in_epoch_;
  double pairs_updated_ = 0;
  double seconds_updating_ = 0;

  // The last float64 check, from which the next needs only the changes.
  std::vector<Index> exact_rows_;
  std::vector<double> exact_sums_;
  std::vector<double> exact_coefficients_;
};

}  // namespace svmcore
