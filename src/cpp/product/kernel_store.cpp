#include "product/kernel_store.hpp"

#include <cmath>

#include "product/nearby_product.hpp"
#include "product/streamed_product.hpp"

namespace svmcore {
namespace {

// Storing a value, first touch included, and reading it back costs about this many cycles.
constexpr double kWorthCaching = 10;
constexpr Index kWidestNearby = 64;
constexpr Index kFewestNearby = 512;
// Bounds on gamma |x|^2, by which rounding errors are multiplied.
constexpr double kSteepestFloat32 = 1e4;
constexpr double kSteepestNearby = 1e5;
constexpr double kOneVisitBytes = 16e6;

bool within(double value, double limit) {
  return value == 0 || (value < limit && 1 / value < limit);
}

}  // namespace

KernelStore::KernelStore(Inputs inputs, Expression expression, std::vector<Index> rows,
                         std::vector<Index> class_starts, Index cache_bytes, Strategy strategy,
                         Team& team)
    : data_(std::move(inputs), std::move(expression), std::move(rows)),
      class_starts_(std::move(class_starts)),
      shared_(data_, class_starts_, cache_bytes),
      strategy_(strategy) {
  const KernelPlan& plan = data_.plan;
  const double steepest = measure_scales(team);
  const Frame& frame = plan.frames()[0];
  const bool may_skip = plan.is_plain_rbf() && steepest <= kSteepestNearby;
  require(strategy != Strategy::nearby || may_skip, "only a well-scaled RBF kernel can skip rows");
  if (strategy == Strategy::automatic) {
    const bool cheap = plan.cycles_per_value() < kWorthCaching;
    const bool narrow = frame.columns <= kWidestNearby || (frame.dense && cheap);
    if (may_skip && narrow && size() >= kFewestNearby) {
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

// Returns the largest gamma |x|^2.
double KernelStore::measure_scales(Team& team) {
  constexpr Index kChunk = 256;
  const KernelPlan& plan = data_.plan;
  error_scale_.resize(size());
  std::mutex mutex;
  double steepest = 0;
  double largest_diagonal = 0;
  std::vector<double> largest_self(plan.frames().size(), 0.0);
  team.split(size(), plan.cycles_per_row(), kChunk, [&](Index begin, Index end) {
    Team alone(1);
    for (Index first = begin; first < end; first += kChunk) {
      const auto points =
          data_.points<double>(index_range(first, std::min(end, first + kChunk)), alone);
      const std::vector<double> diagonal = diagonal_of(plan, points);
      const std::scoped_lock lock(mutex);
      for (Index k = 0; k < points.size(); ++k) {
        double exponent = 0;
        bool finite = std::isfinite(diagonal[k] * 1e8);
        for (Index m = 0; m < std::ssize(largest_self); ++m) {
          const double self = std::abs(points.measures[m].self[k]);
          const double steepness = plan.frames()[m].steepness;
          finite = finite && std::isfinite(self * 4);
          largest_self[m] = std::max(largest_self[m], self);
          if (std::isfinite(steepness)) exponent += steepness * self;
        }
        require(finite,
                "the kernel overflows float64 on X: scale the features, or lower gamma or degree");
        const double scale = std::sqrt(std::abs(diagonal[k]) + 1e-30) * (1 + exponent);
        error_scale_[first + k] = static_cast<float>(std::min(scale, 1e30));
        largest_error_scale_ = std::max(largest_error_scale_, scale);
        largest_diagonal = std::max(largest_diagonal, std::abs(diagonal[k]));
        steepest = std::max(steepest, exponent);
      }
    }
  });
  const auto all_within = [&](double limit) {
    const auto fine = [&](double value) { return within(std::abs(value), limit); };
    const auto fine_node = [&](const Node& node) { return fine(node.a) && fine(node.b); };
    return fine(largest_diagonal) && std::ranges::all_of(largest_self, fine) &&
           std::ranges::all_of(plan.expression().nodes, fine_node);
  };
  fits_float32_ = all_within(1e25);
  suits_float32_ = all_within(1e12) && steepest <= kSteepestFloat32 && !plan.is_external();
  if (plan.is_external() || largest_diagonal == 0) largest_error_scale_ = kInfinity;
  return steepest;
}

void KernelStore::admit_guests(const Inputs& longer, double error_scale) {
  data_.plan.check_compatible(longer);
  const Index known = data_.inputs[0].matrix.rows;
  require(longer.size() == data_.inputs.size() && longer[0].matrix.rows >= known,
          "tables can only grow");
  for (Index row = known; row < longer[0].matrix.rows; ++row) data_.rows.push_back(row);
  std::ranges::copy(longer, data_.inputs.begin());  // in place: products refer to them
  largest_error_scale_ = std::max(largest_error_scale_, error_scale);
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
std::unique_ptr<Product> KernelStore::make_product(bool cached, bool once) {
  if (cached) return std::make_unique<CachedProduct<T>>(data_, shared_, once);
  if (tree_) return std::make_unique<NearbyProduct<T>>(data_, *tree_);
  return std::make_unique<StreamedProduct<T>>(data_);
}

std::unique_ptr<Product> KernelStore::make_product(bool cached, Precision precision, bool once) {
  return precision == Precision::float32 ? make_product<float>(cached, once)
                                         : make_product<double>(cached, once);
}

std::unique_ptr<Product> KernelStore::product(Precision precision) {
  return make_product(strategy_ == Strategy::cached, precision, false);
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
  return product(precision);
}

void KernelStore::add_once(Indices targets, Indices sources, Doubles coefficients,
                           double negligible, Precision precision, Purpose purpose, double* sums,
                           Team& team) {
  if (sources.empty()) return;
  const bool cached = strategy_ == Strategy::cached && purpose == Purpose::update;
  const auto product = make_product(cached, precision, true);
  const auto affordable = static_cast<Index>(kOneVisitBytes / 8 / data_.plan.elements_per_row());
  const Index batch = cached ? size() : std::max<Index>(affordable, 2048);
  for (Index first = 0; first < std::ssize(targets); first += batch) {
    product->set_targets(targets.subspan(first, std::min(batch, std::ssize(targets) - first)),
                         team);
    product->add(sources, coefficients, negligible, sums + first, team);
  }
}

}  // namespace svmcore
