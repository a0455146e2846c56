#include "product/kernel_store.hpp"

#include <cmath>

#include "base/tuning.hpp"
#include "product/matrix_product.hpp"
#include "product/streamed_product.hpp"

namespace svmcore {
namespace {

constexpr double kOneVisitBytes = 16e6;
constexpr double kMostCyclesForMatrix = 1e10;  // `max_time` cannot cut it short

}  // namespace

KernelStore::KernelStore(Inputs inputs, Expression expression, std::vector<Index> rows,
                         std::vector<Index> class_starts, Index cache_bytes, Strategy strategy,
                         Team& team, std::vector<Index> copies, bool takes_guests)
    : data_(std::move(inputs), std::move(expression), std::move(rows), std::move(copies)),
      scales_(data_, team),
      class_starts_(std::move(class_starts)),
      cache_bytes_(cache_bytes),
      shared_(data_, class_starts_, cache_bytes),
      strategy_(strategy) {
  const StrategyTuning& tuning = kTuning.strategy;
  const double cycles = data_.plan.cycles_per_value();
  const bool cheap = cycles < tuning.cycles_worth_caching;
  const bool automatic = strategy == Strategy::automatic;
  if (strategy == Strategy::nearby || (automatic && size() >= tuning.fewest_rows_for_nearby)) {
    const double cached =
        std::max(tuning.cycles_worth_caching, cycles / tuning.uses_per_cached_value);
    locality_ = Locality::find(data_, scales_.largest(), cheap ? cycles : cached, !automatic,
                               takes_guests, team);
    require(automatic || locality_, "only a kernel that vanishes with distance can skip rows");
  }
  if (!automatic) return;
  strategy_ = cheap ? Strategy::streamed : Strategy::cached;
  if (locality_) {
    strategy_ = Strategy::nearby;
  } else if (!cheap && !takes_guests && wants_whole_matrix()) {
    matrix_ = std::make_shared<Tile>();
    data_.compute_tile<double>(index_range(0, size()), *matrix_, team);
  } else if ((!cheap || data_.plan.has_wide_sparse()) && !takes_guests &&
             ClassBlocks::suit(data_.plan, class_starts_, cache_bytes)) {
    class_blocks_.emplace(data_, class_starts_, cache_bytes, team);
  }
}

// With more features than rows, most rows become free support vectors, so that the fit and its
// audit would each compute nearly all values. Half of the matrix, once, costs less, and all of it
// takes no more room than a copy of the rows.
bool KernelStore::wants_whole_matrix() const {
  const auto rows = static_cast<double>(size());
  return !data_.plan.is_external() && !data_.plan.has_wide_sparse() &&
         data_.plan.elements_per_row() >= rows &&
         rows * rows * data_.plan.cycles_per_value() <= kMostCyclesForMatrix;
}

const char* KernelStore::method() const {
  if (matrix_) return "matrix";
  if (class_blocks_) return "class_blocks";
  if (locality_) return interpolates() ? "interpolated" : "nearby";
  return strategy_ == Strategy::cached ? "cached" : "streamed";
}

void KernelStore::place_guests(const Inputs& tables, Indices guests, Indices rows, Team& team) {
  data_.rebase(tables, guests, rows);
  scales_.measure_new_members(team);
}

// InterpolatedProduct takes distances from differences. A row's length then adds an error only
// through the rounding of its coordinates, beside that of the grids, which is the same for all.
double KernelStore::error_scale(Index member) const {
  const double scale = scales_.error_scale(member);
  return interpolates() ? 1 + std::sqrt(scale) / 16 : scale;
}

bool KernelStore::suits_float32() const {
  if (matrix_) return false;
  if (interpolates()) return scales_.suits_float32(kTuning.interpolation.steepest_for_float32);
  const bool dense = std::ranges::all_of(data_.plan.frames(), &Frame::dense);
  return scales_.suits_float32(dense ? kTuning.strategy.steepest_for_float32
                                     : kTuning.strategy.steepest_for_sparse_float32);
}

std::vector<double> KernelStore::errors(Indices targets, const KernelScales::Load& load,
                                        Precision precision, Doubles value_errors) const {
  std::optional<double> least_exponent = 0;
  if (!value_errors.empty()) {
    if (locality_->is_one_gaussian()) least_exponent.reset();
  } else if (interpolates() || (locality_ && precision == Precision::float64)) {
    least_exponent = locality_->least_exponent(scales_.steepest());
  }
  return scales_.errors(targets, load, precision, least_exponent, value_errors);
}

void KernelStore::arrange(std::vector<Index>& members) const {
  if (!locality_) return;
  const LocalityTree& tree = locality_->tree();
  if (std::ssize(members) < size() / 16) {
    std::ranges::sort(members, {}, [&](Index member) { return tree.rank(member); });
    return;
  }
  std::vector<Index> by_rank(size(), -1);
  for (const Index member : members) by_rank[tree.rank(member)] = member;
  std::ranges::copy_if(by_rank, members.begin(), [](Index member) { return member >= 0; });
}

template <class T>
std::unique_ptr<Product> KernelStore::make_product(Strategy strategy, bool once) {
  if (strategy == Strategy::cached) return std::make_unique<CachedProduct<T>>(data_, shared_, once);
  if (strategy == Strategy::nearby) return locality_->product<T>();
  return std::make_unique<StreamedProduct<T>>(data_);
}

std::unique_ptr<Product> KernelStore::make_product(Strategy strategy, Precision precision,
                                                   bool once) {
  if (matrix_ && precision == Precision::float64)
    return std::make_unique<MatrixProduct>(matrix_, Range{0, size()});
  return precision == Precision::float32 ? make_product<float>(strategy, once)
                                         : make_product<double>(strategy, once);
}

// Boxes cost more to make than they save on few rows, such as those of one small pair of classes.
// What such a pair needs beyond its block is not worth caching.
Strategy KernelStore::strategy_for(Index rows) const {
  if (class_blocks_ && rows <= 2 * class_blocks_->largest_class()) return Strategy::streamed;
  const bool few = rows < std::min(kTuning.strategy.fewest_rows_for_nearby, size());
  return strategy_ == Strategy::nearby && few ? Strategy::streamed : strategy_;
}

bool KernelStore::is_block_pair(Indices members) const {
  if (!class_blocks_ || members.empty()) return false;
  const Index first = shared_.class_of(members.front());
  const Index second = shared_.class_of(members.back());
  return first < second && class_blocks_->holds(first) && class_blocks_->holds(second) &&
         std::ssize(members) == shared_.class_size(first) + shared_.class_size(second) &&
         shared_.class_of(members[shared_.class_size(first)]) == second;
}

std::unique_ptr<Product> KernelStore::product(Precision precision) {
  return make_product(strategy_, precision, false);
}

std::unique_ptr<Product> KernelStore::product_for(Indices members, Precision precision,
                                                  Team& team) {
  if (precision == Precision::float64 && is_block_pair(members)) {
    return class_blocks_->product(shared_.class_of(members.front()),
                                  shared_.class_of(members.back()), team);
  }
  // A class too large for a block meets itself in every one of its many pairs.
  const auto is_large = [&](Index member) {
    return !class_blocks_->holds(shared_.class_of(member));
  };
  if (class_blocks_ && !members.empty() && (is_large(members.front()) || is_large(members.back())))
    return make_product(Strategy::cached, precision, false);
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
  const Index batch = cached || matrix_ ? size() : std::max<Index>(affordable, 2048);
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
