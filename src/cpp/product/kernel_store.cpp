#include "product/kernel_store.hpp"

#include <cmath>

#include "base/tuning.hpp"
#include "product/interpolated_product.hpp"
#include "product/nearby_product.hpp"
#include "product/streamed_product.hpp"

namespace svmcore {
namespace {

constexpr double kOneVisitBytes = 16e6;

bool has_few_features(const TrainingRows& data) {
  const Index columns = data.inputs[data.plan.frames()[0].measure.input].matrix.columns;
  return columns > 0 && columns <= simd::kFewFeatures;
}

}  // namespace

KernelStore::KernelStore(Inputs inputs, Expression expression, std::vector<Index> rows,
                         std::vector<Index> class_starts, Index cache_bytes, Strategy strategy,
                         Team& team, std::vector<Index> copies)
    : data_(std::move(inputs), std::move(expression), std::move(rows), std::move(copies)),
      scales_(data_, team),
      class_starts_(std::move(class_starts)),
      shared_(data_, class_starts_, cache_bytes),
      strategy_(strategy) {
  const KernelPlan& plan = data_.plan;
  const Frame& frame = plan.frames()[0];
  const double steepest_allowed = has_few_features(data_) ? kTuning.interpolation.steepest
                                                          : kTuning.strategy.steepest_for_nearby;
  const bool may_skip = plan.is_plain_rbf() && scales_.steepest() <= steepest_allowed;
  require(strategy != Strategy::nearby || may_skip, "only a well-scaled RBF kernel can skip rows");
  if (strategy == Strategy::automatic) {
    const bool cheap = plan.cycles_per_value() < kTuning.strategy.cycles_worth_caching;
    const bool narrow =
        frame.columns <= kTuning.strategy.most_columns_for_nearby || (frame.dense && cheap);
    if (may_skip && narrow && size() >= kTuning.strategy.fewest_rows_for_nearby) {
      strategy_ = Strategy::nearby;
    } else {
      strategy_ = cheap ? Strategy::streamed : Strategy::cached;
      if ((!cheap || plan.has_wide_sparse()) && ClassBlocks::suit(class_starts_, cache_bytes)) {
        class_blocks_.emplace(data_, class_starts_, cache_bytes, team);
        strategy_ = Strategy::streamed;
      }
    }
  }
  if (strategy_ == Strategy::nearby) {
    tree_.emplace(data_.inputs[frame.measure.input].matrix, data_.rows, team);
  }
}

void KernelStore::admit_guests(const Inputs& longer, Team& team) {
  data_.extend(longer);
  scales_.measure_new_members(team);
}

bool KernelStore::interpolates() const { return tree_ && has_few_features(data_); }

// InterpolatedProduct takes distances from differences. A row's length then adds an error only
// through the rounding of its coordinates, beside that of the grids, which is the same for all.
double KernelStore::error_scale(Index member) const {
  const double scale = scales_.error_scale(member);
  return interpolates() ? 1 + std::sqrt(scale) / 16 : scale;
}

bool KernelStore::suits_float32() const {
  if (interpolates()) return scales_.suits_float32(kTuning.interpolation.steepest_for_float32);
  const bool dense = std::ranges::all_of(data_.plan.frames(), &Frame::dense);
  return scales_.suits_float32(dense ? kTuning.strategy.steepest_for_float32
                                     : kTuning.strategy.steepest_for_sparse_float32);
}

// bound_values allows at least 16 roundings for each unit of the exponent. That has to cover a
// grid's error, and InterpolatedProduct's other errors. In NearbyProduct a cluster's centre lies in
// the box of all rows, and so no further out than the root of the number of columns times the
// longest row.
double KernelStore::least_exponent(Precision precision) const {
  if (interpolates())
    return ChebyshevGrid<double>::kLargestError / kUnit64 / 16 + std::sqrt(scales_.steepest()) + 1;
  const auto columns = static_cast<double>(data_.plan.frames()[0].columns);
  return tree_ && precision == Precision::float64 ? 16 * (columns + 1) * (scales_.steepest() + 1)
                                                  : 0;
}

void KernelStore::arrange(std::vector<Index>& members) const {
  if (!tree_) return;
  if (std::ssize(members) < size() / 16) {
    std::ranges::sort(members, {}, [&](Index member) { return tree_->rank(member); });
    return;
  }
  std::vector<Index> by_rank(size(), -1);
  for (const Index member : members) by_rank[tree_->rank(member)] = member;
  std::ranges::copy_if(by_rank, members.begin(), [](Index member) { return member >= 0; });
}

template <class T>
std::unique_ptr<Product> KernelStore::make_product(Strategy strategy, bool once) {
  if (strategy == Strategy::cached) return std::make_unique<CachedProduct<T>>(data_, shared_, once);
  if (interpolates()) return std::make_unique<InterpolatedProduct<T>>(data_, *tree_);
  if (strategy == Strategy::nearby) return std::make_unique<NearbyProduct<T>>(data_, *tree_);
  return std::make_unique<StreamedProduct<T>>(data_);
}

std::unique_ptr<Product> KernelStore::make_product(Strategy strategy, Precision precision,
                                                   bool once) {
  return precision == Precision::float32 ? make_product<float>(strategy, once)
                                         : make_product<double>(strategy, once);
}

// Boxes cost more to make than they save on few rows, such as those of one small pair of classes.
Strategy KernelStore::strategy_for(Index rows) const {
  const bool few = rows < std::min(kTuning.strategy.fewest_rows_for_nearby, size());
  return strategy_ == Strategy::nearby && few ? Strategy::streamed : strategy_;
}

std::unique_ptr<Product> KernelStore::product(Precision precision) {
  return make_product(strategy_, precision, false);
}

std::unique_ptr<Product> KernelStore::product_for(Indices members, Precision precision,
                                                  Team& team) {
  if (class_blocks_ && precision == Precision::float64 && !members.empty()) {
    const Index first = shared_.class_of(members.front());
    const Index second = shared_.class_of(members.back());
    const bool whole_pair = first < second && std::ssize(members) == shared_.class_size(first) +
                                                                         shared_.class_size(second);
    if (whole_pair && shared_.class_of(members[shared_.class_size(first)]) == second)
      return class_blocks_->product(first, second, team);
  }
  return make_product(strategy_for(std::ssize(members)), precision, false);
}

std::vector<double> KernelStore::add_once(Indices targets, const Terms& terms, Precision precision,
                                          Purpose purpose, double* sums, Team& team) {
  if (terms.sources.empty()) return {};
  Strategy strategy = strategy_for(std::max(std::ssize(targets), std::ssize(terms.sources)));
  const bool fills_matrix_twice = static_cast<double>(whole_problems_) *
                                      static_cast<double>(targets.size() * terms.sources.size()) >
                                  2 * std::pow(size(), 2);
  if (strategy == Strategy::cached && purpose == Purpose::check && !fills_matrix_twice)
    strategy = Strategy::streamed;
  const bool cached = strategy == Strategy::cached;
  const auto product = make_product(strategy, precision, true);
  const auto affordable = static_cast<Index>(kOneVisitBytes / 8 / data_.plan.elements_per_row());
  const Index batch = cached ? size() : std::max<Index>(affordable, 2048);
  std::vector<double> value_errors;
  for (Index first = 0; first < std::ssize(targets); first += batch) {
    const Index count = std::min(batch, std::ssize(targets) - first);
    product->set_targets(targets.subspan(first, count), team);
    product->add(terms, sums + first, team);
    std::ranges::copy(product->value_errors(), std::back_inserter(value_errors));
  }
  return value_errors;
}

}  // namespace svmcore
