#pragma once

#include "product/kernel_store.hpp"
#include "smo/audit.hpp"

namespace svmcore {

// Keeps f = K c for the rows of one problem while the coefficients c change.
//
// Only the active rows are updated, and they lie side by side. A row that was set aside is later
// brought up to date from the net change since then, not from all of c.
class RunningSums final : public AuditedSums {
 public:
  struct Options {
    Precision precision = Precision::float64;
    double negligible = 0;      // the most that each update may leave out
    double final_rounding = 0;  // see Problem
    Deadline deadline;          // once it has thrown Overdue, the sums are out of date
  };

  // Other coefficients with their sums, which may spare most of the first pass. Both may be empty.
  struct Known {
    std::vector<double> coefficients;
    std::vector<double> sums;
  };

  RunningSums(KernelStore& store, std::vector<Index> members, std::vector<double> coefficients,
              Known known, const Options& options, Team& team);

  const KernelStore& store() const { return store_; }
  const std::vector<Index>& active() const { return active_; }
  // By position among the active rows, and padded with zeros.
  const double* active_sums() const { return active_sums_.data(); }
  Index position_of(Index row) const { return position_[row]; }
  Index member_of(Index row) const { return members_[row]; }
  double relative_cost() const { return product_->relative_cost(); }
  Precision precision() const override { return options_.precision; }

  void set_coefficients(Indices rows, Doubles coefficients);
  // The same, but the sums wait for the next set_coefficients, which then makes one pass for both.
  void stage_coefficients(Indices rows, Doubles coefficients);
  // Appends rows that have a coefficient, at first zero, and no sum: other machines keep those.
  void add_guests(Indices members);
  // The members that have a coefficient, or had one that a restore or an audit will look back to.
  std::vector<Index> sources() const;
  // The product, with the active rows as its targets.
  Product& product();
  bool has_neighbourhoods() const { return product_->has_neighbourhoods(); }

  void keep_only(Indices positions);
  bool restore();
  double seconds_to_restore() const;

  // All rows are active when these are called.
  double error_scale(Index row) const override { return store_.error_scale(members_[row]); }
  std::vector<Bounded> current_sums() override;
  std::vector<Bounded> float64_sums(Indices rows, double negligible) override;
  std::vector<Bounded> precise_sums(Indices rows, double accuracy) override;
  void replace_sums(Indices rows, std::span<const Bounded> sums) override;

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
  Terms terms_of(const Changes& changes, double negligible) const;
  void add_to_active(const Changes& changes);
  void start_from(Doubles earlier);
  void add_in_float64(Indices rows, const Changes& changes, double negligible,
                      std::span<Bounded> sums);

  KernelStore& store_;
  Team& team_;
  std::vector<Index> members_;  // by row, like the next; the guests come last
  std::vector<double> coefficients_;
  Changes staged_;
  std::vector<double> sums_;  // by row; stale for the active rows
  Options options_;
  // A row's error is at most its entry here, plus what the changes in `load_` have added since.
  std::vector<double> errors_;
  KernelScales::Load load_;
  bool abandoned_ = false;

  std::vector<Index> active_;
  std::vector<Index> position_;
  std::vector<double> active_sums_;
  std::unique_ptr<Product> product_;
  bool product_is_current_ = false;

  std::vector<Epoch> epochs_;
  std::vector<std::int32_t> noted_in_epoch_;
  double pairs_updated_ = 0;
  double seconds_updating_ = 0;

  // The last float64 check of float32 sums, from which the next needs only the changes.
  std::vector<Index> checked_rows_;
  std::vector<Bounded> checked_sums_;
  std::vector<double> checked_coefficients_;
};

}  // namespace svmcore
