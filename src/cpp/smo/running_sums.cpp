#include "smo/running_sums.hpp"

#include <cmath>
#include <utility>

namespace svmcore {

RunningSums::RunningSums(KernelStore& store, std::vector<Index> members,
                         std::vector<double> coefficients, std::vector<double> sums,
                         Precision precision, double negligible, Team& team)
    : store_(store),
      team_(team),
      members_(std::move(members)),
      coefficients_(std::move(coefficients)),
      sums_(std::move(sums)),
      precision_(precision),
      negligible_(negligible),
      position_(members_.size()),
      product_(store.product_for(members_, precision, team)),
      noted_in_epoch_(members_.size(), 0) {
  const bool known = !sums_.empty();
  sums_.resize(members_.size(), 0.0);
  activate(index_range(0, std::ssize(sums_)));
  if (known) {
    drift_ = kInfinity;
  } else {
    add_to_active(changes_since({}));
  }
}

// An empty `earlier` stands for all zeros.
RunningSums::Changes RunningSums::changes_since(Doubles earlier) const {
  Changes changes;
  for (Index row = 0; row < std::ssize(members_); ++row) {
    const double amount = coefficients_[row] - (earlier.empty() ? 0.0 : earlier[row]);
    if (amount == 0) continue;
    changes.sources.push_back(members_[row]);
    changes.amounts.push_back(amount);
  }
  return changes;
}

void RunningSums::activate(std::vector<Index> rows) {
  active_ = std::move(rows);
  active_sums_.assign(round_up(std::ssize(active_), kPadding), 0.0);
  for (Index at = 0; at < std::ssize(active_); ++at) {
    position_[active_[at]] = at;
    active_sums_[at] = sums_[active_[at]];
  }
  product_is_current_ = false;
}

void RunningSums::save_active_sums() {
  for (Index at = 0; at < std::ssize(active_); ++at) sums_[active_[at]] = active_sums_[at];
}

void RunningSums::add_to_active(const Changes& changes) {
  if (changes.sources.empty()) return;
  Product& current = product();
  const auto start = std::chrono::steady_clock::now();
  current.add(changes.sources, changes.amounts, negligible_, active_sums_.data(), team_);
  seconds_updating_ +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  pairs_updated_ += static_cast<double>(changes.sources.size() * active_.size());

  const double rounding = precision_ == Precision::float32 ? 1e-6 : 2e-15;
  const double scale = store_.largest_error_scale();
  for (const double amount : changes.amounts) drift_ += rounding * scale * scale * std::abs(amount);
  if (store_.strategy() == Strategy::nearby) drift_ += 2 * negligible_;  // once more on restoring
}

void RunningSums::stage_coefficients(Indices rows, Doubles coefficients) {
  const auto epoch = static_cast<std::int32_t>(epochs_.size());
  for (Index k = 0; k < std::ssize(rows); ++k) {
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
  if (!exact_coefficients_.empty()) exact_coefficients_.resize(members_.size(), 0.0);
}

Product& RunningSums::product() {
  if (!product_is_current_) {
    product_->set_targets(take(members_, active_), team_);
    product_is_current_ = true;
  }
  return *product_;
}

void RunningSums::keep_only(Indices positions) {
  save_active_sums();
  std::vector<Index> kept = take(active_, positions);
  Epoch& epoch = epochs_.emplace_back();
  epoch.rows.reserve(active_.size() - kept.size());
  std::ranges::set_difference(active_, kept, std::back_inserter(epoch.rows));
  activate(std::move(kept));
}

bool RunningSums::restore() {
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
    std::vector<double> sums = take(sums_, epoch.rows);
    store_.add_once(take(members_, epoch.rows), changes.sources, changes.amounts, negligible_,
                    precision_, KernelStore::Purpose::update, sums.data(), team_);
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

double RunningSums::make_exact(Indices rows, double negligible) {
  const auto purpose =
      precision_ == Precision::float32 ? KernelStore::Purpose::check : KernelStore::Purpose::update;
  const auto add = [&](Indices targets, const Changes& changes, std::vector<double>& sums) {
    store_.add_once(take(members_, targets), changes.sources, changes.amounts, negligible,
                    Precision::float64, purpose, sums.data(), team_);
  };
  if (precision_ == Precision::float64) exact_rows_.clear();  // changes would only add to the drift
  exact_sums_.resize(exact_rows_.size());
  if (!exact_rows_.empty()) add(exact_rows_, changes_since(exact_coefficients_), exact_sums_);
  std::vector<Index> new_rows;
  std::ranges::set_difference(rows, exact_rows_, std::back_inserter(new_rows));
  std::vector<double> new_sums(new_rows.size(), 0.0);
  if (!new_rows.empty()) add(new_rows, changes_since({}), new_sums);

  double error = 0;
  const auto adopt = [&](Indices targets, Doubles sums) {
    for (Index k = 0; k < std::ssize(targets); ++k) {
      double& sum = active_sums_[position_[targets[k]]];
      error = std::max(error, std::abs(sum - sums[k]) / store_.error_scale(members_[targets[k]]));
      sum = sums[k];
    }
  };
  adopt(exact_rows_, exact_sums_);
  adopt(new_rows, new_sums);

  const auto middle = exact_rows_.insert(exact_rows_.end(), new_rows.begin(), new_rows.end());
  std::inplace_merge(exact_rows_.begin(), middle, exact_rows_.end());
  exact_sums_ = take(active_sums_, take(position_, exact_rows_));
  exact_coefficients_ = coefficients_;
  return error;
}

void RunningSums::recompute_in_float64() {
  if (precision_ == Precision::float32) negligible_ *= 1e-5;  // as if it had started in float64
  precision_ = Precision::float64;
  product_ = store_.product(precision_);
  epochs_.clear();
  std::ranges::fill(noted_in_epoch_, 0);
  std::ranges::fill(sums_, 0.0);
  drift_ = 0;
  activate(index_range(0, std::ssize(sums_)));
  add_to_active(changes_since({}));
}

}  // namespace svmcore
