#include "smo/running_sums.hpp"

#include <cmath>
#include <utility>

#include "base/shared_loops.hpp"
#include "base/tuning.hpp"

namespace svmcore {
namespace {

constexpr Index kProbeRows = 128;
constexpr Index kRowsAhead = 16;

}  // namespace

RunningSums::RunningSums(KernelStore& store, std::vector<Index> members,
                         std::vector<double> coefficients, Known known, const Options& options,
                         Team& team)
    : store_(store),
      team_(team),
      members_(std::move(members)),
      coefficients_(std::move(coefficients)),
      sums_(std::move(known.sums)),
      options_(options),
      errors_(members_.size(), sums_.empty() ? 0 : kInfinity),
      position_(members_.size()),
      product_(store.product_for(members_, options.precision, team)),
      noted_in_epoch_(members_.size(), 0) {
  if (sums_.empty()) known.coefficients.clear();
  sums_.resize(members_.size(), 0.0);
  activate(index_range(0, std::ssize(sums_)));
  start_from(known.coefficients);
}

// If time runs out first, a few rows get their sums, which is enough to place the intercept.
void RunningSums::start_from(Doubles earlier) {
  const Changes all = changes_since(earlier);
  try {
    add_to_active(all);
  } catch (const Overdue&) {
    activate(evenly_spaced(active_, kProbeRows));
    product().add({all.sources, all.amounts, options_.negligible}, active_sums_.data(), team_);
    abandoned_ = true;
  }
}

Terms RunningSums::terms_of(const Changes& changes, double negligible) const {
  return {changes.sources, changes.amounts, negligible, options_.deadline};
}

// An empty `earlier` stands for all zeros.
RunningSums::Changes RunningSums::changes_since(Doubles earlier) const {
  const auto amount = [&](Index row) {
    return coefficients_[row] - (earlier.empty() ? 0.0 : earlier[row]);
  };
  const std::vector<Index> rows =
      indices_where(std::ssize(members_), team_, [&](Index row) { return amount(row) != 0; });
  Changes changes{take(members_, rows, team_), std::vector<double>(rows.size())};
  for_each_index(std::ssize(rows), kGatherCycles, team_,
                 [&](Index k) { changes.amounts[k] = amount(rows[k]); });
  return changes;
}

void RunningSums::activate(std::vector<Index> rows) {
  active_ = std::move(rows);
  active_sums_.assign(round_up(std::ssize(active_), kPadding), 0.0);
  for_each_index(std::ssize(active_), kGatherCycles, team_, [&](Index at) {
    position_[active_[at]] = at;
    active_sums_[at] = sums_[active_[at]];
  });
  product_is_current_ = false;
}

void RunningSums::save_active_sums() {
  for_each_index(std::ssize(active_), kGatherCycles, team_,
                 [&](Index at) { sums_[active_[at]] = active_sums_[at]; });
}

void RunningSums::add_to_active(const Changes& changes) {
  if (changes.sources.empty()) return;
  Product& current = product();
  const auto start = std::chrono::steady_clock::now();
  const Terms terms = terms_of(changes, options_.negligible);
  current.add(terms, active_sums_.data(), team_);
  seconds_updating_ +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  pairs_updated_ += static_cast<double>(changes.sources.size() * active_.size());

  store_.scales().add_terms(load_, terms, options_.final_rounding);
  if (store_.strategy() == Strategy::nearby)
    load_.skipped += 2 * terms.negligible;  // and on restoring
}

void RunningSums::stage_coefficients(Indices rows, Doubles coefficients) {
  const auto epoch = static_cast<std::int32_t>(epochs_.size());
  for (Index k = 0; k < std::ssize(rows); ++k) {
    const Index soon = rows[std::min(k + kRowsAhead, std::ssize(rows) - 1)];
    prefetch_line(&coefficients_[soon]);
    prefetch_line(&noted_in_epoch_[soon]);
    prefetch_line(&members_[soon]);
    const Index row = rows[k];
    if (coefficients[k] == coefficients_[row]) continue;
    if (noted_in_epoch_[row] != epoch) {
      epochs_.back().old_coefficients.emplace_back(row, coefficients_[row]);
      noted_in_epoch_[row] = epoch;
    }
    staged_.sources.push_back(members_[row]);
    staged_.amounts.push_back(coefficients[k] - coefficients_[row]);
    coefficients_[row] = coefficients[k];
  }
}

void RunningSums::set_coefficients(Indices rows, Doubles coefficients) {
  stage_coefficients(rows, coefficients);
  add_to_active(std::exchange(staged_, {}));
}

void RunningSums::add_guests(Indices members) {
  members_.insert(members_.end(), members.begin(), members.end());
  coefficients_.resize(members_.size(), 0.0);
  noted_in_epoch_.resize(members_.size(), 0);
  if (!checked_coefficients_.empty()) checked_coefficients_.resize(members_.size(), 0.0);
}

std::vector<Index> RunningSums::sources() const {
  std::vector<Index> found;
  for (Index row = 0; row < std::ssize(members_); ++row) {
    const bool was_checked = !checked_coefficients_.empty() && checked_coefficients_[row] != 0;
    if (coefficients_[row] != 0 || was_checked) found.push_back(members_[row]);
  }
  for (const Epoch& epoch : epochs_) {
    for (const auto& [row, coefficient] : epoch.old_coefficients) {
      if (coefficient != 0) found.push_back(members_[row]);
    }
  }
  return found;
}

Product& RunningSums::product() {
  if (!product_is_current_) {
    product_->set_targets(take(members_, active_, team_), team_);
    product_is_current_ = true;
  }
  return *product_;
}

void RunningSums::keep_only(Indices positions) {
  save_active_sums();
  std::vector<Index> kept = take(active_, positions, team_);
  Epoch& epoch = epochs_.emplace_back();
  epoch.rows.reserve(active_.size() - kept.size());
  std::ranges::set_difference(active_, kept, std::back_inserter(epoch.rows));
  activate(std::move(kept));
}

bool RunningSums::restore() {
  if (abandoned_) throw Overdue();
  if (epochs_.empty()) return false;
  save_active_sums();
  std::vector<double> earlier = coefficients_;
  for (; !epochs_.empty(); epochs_.pop_back()) {
    const Epoch& epoch = epochs_.back();
    for (const auto& [row, coefficient] : epoch.old_coefficients) {
      earlier[row] = coefficient;
      noted_in_epoch_[row] = 0;
    }
    const Changes changes = changes_since(earlier);
    std::vector<double> sums = take(sums_, epoch.rows, team_);
    store_.add_once(take(members_, epoch.rows, team_), terms_of(changes, options_.negligible),
                    precision(), KernelStore::Purpose::update, sums.data(), team_);
    for (Index k = 0; k < std::ssize(sums); ++k) sums_[epoch.rows[k]] = sums[k];
  }
  activate(index_range(0, std::ssize(sums_)));
  return true;
}

double RunningSums::seconds_to_restore() const {
  if (epochs_.empty() || pairs_updated_ == 0) return 0;
  std::vector<Index> last_changed_in(epochs_.size() + 1, 0);
  for (const std::int32_t epoch : noted_in_epoch_) ++last_changed_in[epoch];
  double pairs = 0;
  Index changed = 0;
  for (Index epoch = std::ssize(epochs_); epoch > 0; --epoch) {
    changed += last_changed_in[epoch];
    pairs += static_cast<double>(changed * std::ssize(epochs_[epoch - 1].rows));
  }
  return pairs * seconds_updating_ / pairs_updated_;
}

std::vector<Bounded> RunningSums::current_sums() {
  const Indices own = Indices(members_).first(sums_.size());
  const std::vector<double> gained = store_.errors(own, load_, precision());
  const double adding = rounding_of(2 * static_cast<double>(load_.batches));
  load_ = {};
  std::vector<Bounded> sums(own.size());
  for_each_index(std::ssize(sums), kGatherCycles, team_, [&](Index row) {
    errors_[row] += gained[row] + adding * std::abs(active_sums_[row]);
    sums[row] = {active_sums_[row], errors_[row]};
  });
  return sums;
}

void RunningSums::add_in_float64(Indices rows, const Changes& changes, double negligible,
                                 std::span<Bounded> sums) {
  if (rows.empty()) return;
  using enum KernelStore::Purpose;
  const std::vector<Index> targets = take(members_, rows);
  const Terms terms = terms_of(changes, negligible);
  std::vector<double> added(rows.size(), 0.0);
  const std::vector<double> value_errors =
      store_.add_once(targets, terms, Precision::float64,
                      precision() == Precision::float32 ? check : update, added.data(), team_);
  KernelScales::Load load{.skipped = store_.strategy() == Strategy::nearby ? negligible : 0};
  store_.scales().add_terms(load, terms, options_.final_rounding);
  const std::vector<double> errors = store_.errors(targets, load, Precision::float64, value_errors);
  for (Index k = 0; k < std::ssize(rows); ++k) {
    sums[k].value += added[k];
    sums[k].error += errors[k] + kUnit64 * std::abs(sums[k].value);
  }
}

std::vector<Bounded> RunningSums::float64_sums(Indices rows, double negligible) {
  if (precision() == Precision::float64) checked_rows_.clear();  // they would be no better
  checked_sums_.resize(checked_rows_.size());
  if (!checked_rows_.empty()) {
    add_in_float64(checked_rows_, changes_since(checked_coefficients_), negligible, checked_sums_);
  }
  checked_coefficients_ = coefficients_;
  std::vector<Index> new_rows;
  std::ranges::set_difference(rows, checked_rows_, std::back_inserter(new_rows));
  std::vector<Bounded> new_sums(new_rows.size());
  if (!new_rows.empty()) add_in_float64(new_rows, changes_since({}), negligible, new_sums);

  const auto middle = checked_rows_.insert(checked_rows_.end(), new_rows.begin(), new_rows.end());
  checked_sums_.insert(checked_sums_.end(), new_sums.begin(), new_sums.end());
  std::vector<Index> order = index_range(0, std::ssize(checked_rows_));
  std::ranges::inplace_merge(order, order.begin() + (middle - checked_rows_.begin()), {},
                             [&](Index k) { return checked_rows_[k]; });
  checked_rows_ = take(checked_rows_, order);
  checked_sums_ = take(checked_sums_, order);

  std::vector<Bounded> found(rows.size());
  for (Index k = 0, at = 0; k < std::ssize(rows); ++k) {
    while (checked_rows_[at] != rows[k]) ++at;
    found[k] = checked_sums_[at];
  }
  return found;
}

std::vector<Bounded> RunningSums::precise_sums(Indices rows, double accuracy) {
  const Changes all = changes_since({});
  return store_.scales().precise_sums(take(members_, rows), terms_of(all, accuracy),
                                      options_.final_rounding, team_);
}

void RunningSums::replace_sums(Indices rows, std::span<const Bounded> sums) {
  for (Index k = 0; k < std::ssize(rows); ++k) {
    active_sums_[rows[k]] = sums[k].value;
    errors_[rows[k]] = sums[k].error;
  }
}

void RunningSums::recompute_in_float64() {
  if (precision() == Precision::float32) {
    options_.negligible *=
        kTuning.strategy.negligible_in_float64 / kTuning.strategy.negligible_in_float32;
  }
  options_.precision = Precision::float64;
  product_ = store_.product(Precision::float64);
  epochs_.clear();
  std::ranges::fill(noted_in_epoch_, 0);
  std::ranges::fill(sums_, 0.0);
  std::ranges::fill(errors_, 0.0);
  load_ = {};
  activate(index_range(0, std::ssize(sums_)));
  start_from({});
}

}  // namespace svmcore
