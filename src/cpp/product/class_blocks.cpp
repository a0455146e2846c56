#include "product/class_blocks.hpp"

#include "base/tuning.hpp"
#include "product/matrix_product.hpp"

namespace svmcore {
namespace {

constexpr Index kBandRows = 1024;

Index largest_class_for(const KernelPlan& plan) {
  return plan.has_wide_sparse() ? kTuning.strategy.largest_class_for_indexed_blocks
                                : kTuning.strategy.largest_class_for_blocks;
}

}  // namespace

bool ClassBlocks::suit(const KernelPlan& plan, Indices class_starts, Index budget_bytes) {
  Index small = 0;
  Index values = 0;
  for (Index c = 0; c + 1 < std::ssize(class_starts); ++c) {
    const Index size = class_starts[c + 1] - class_starts[c];
    if (size > largest_class_for(plan)) continue;
    ++small;
    values += size * size;
  }
  return small >= kTuning.strategy.fewest_classes_for_blocks &&
         values * Index{sizeof(double)} <= budget_bytes;
}

ClassBlocks::ClassBlocks(const TrainingRows& data, std::vector<Index> class_starts,
                         Index budget_bytes, Team& team)
    : data_(data),
      class_starts_(std::move(class_starts)),
      largest_class_(largest_class_for(data.plan)) {
  const Index classes = std::ssize(class_starts_) - 1;
  std::vector<Index> first_classes;  // by band
  for (Index c = 0; c < classes; ++c) {
    if (c == 0 || !holds(c) || !holds(c - 1) ||
        class_starts_[c + 1] - band_starts_.back() > kBandRows) {
      band_starts_.push_back(class_starts_[c]);
      first_classes.push_back(c);
    }
    band_of_.push_back(std::ssize(band_starts_) - 1);
  }
  bands_.resize(band_starts_.size());
  band_starts_.push_back(class_starts_.back());
  team.run(std::ssize(bands_), [&](Index band) {
    if (!holds(first_classes[band])) return;
    bands_[band] = std::make_unique<Targets<double>>(
        data, index_range(band_starts_[band], band_starts_[band + 1]), team);
  });
  Index values = 0;
  for (Index c = 0; c < classes; ++c) {
    if (holds(c))
      values += size_of(c) * (size_of(c) + class_starts_.back() - band_starts_[band_of_[c]]);
  }
  if (values * Index{sizeof(double)} <= budget_bytes) kept_strips_.resize(classes * bands_.size());
  own_blocks_.resize(classes);
  team.run(classes, [&](Index c) {
    if (!holds(c)) return;
    const Targets<double> own(data, index_range(class_starts_[c], class_starts_[c + 1]), team);
    own_blocks_[c] = Buffer<double>(size_of(c) * size_of(c));
    compute(own, c, own_blocks_[c].data(), team);
  });
}

void ClassBlocks::compute(const Targets<double>& targets, Index own, double* out,
                          Team& team) const {
  const Panels<double> sources =
      targets.sources(index_range(class_starts_[own], class_starts_[own + 1]), team);
  targets.split(sources.size(), team, [&](Index begin, Index end) {
    std::vector<double*> rows(sources.size());
    for (Index s = 0; s < sources.size(); ++s) rows[s] = out + s * targets.size() + begin;
    targets.write_rows(sources, begin, end, rows.data(), team);
  });
  data_.counts.computed += sources.size() * targets.size();
}

const double* ClassBlocks::strip(Index own, Index band, Team& team) {
  std::unique_lock lock(mutex_);
  if (keeping_) {
    Buffer<double>& kept = kept_strips_[own * bands_.size() + band];
    if (kept.size() > 0) return kept.data();
    lock.unlock();
    Buffer<double> made(size_of(own) * bands_[band]->size());
    compute(*bands_[band], own, made.data(), team);
    lock.lock();
    if (kept.size() == 0) kept = std::move(made);
    return kept.data();
  }
  Strip& strip = last_strips_[std::this_thread::get_id()];
  lock.unlock();
  if (strip.own == own && strip.band == band) return strip.values.data();
  strip.own = -1;  // in case the computation is interrupted
  strip.values.make_room(size_of(own) * bands_[band]->size());
  compute(*bands_[band], own, strip.values.data(), team);
  strip.own = own;
  strip.band = band;
  return strip.values.data();
}

std::unique_ptr<Product> ClassBlocks::product(Index first, Index second, Team& team) {
  const Range upper{class_starts_[first], class_starts_[first + 1]};
  const Range lower{class_starts_[second], class_starts_[second + 1]};
  const Index band = band_of_[second];
  const double* between = strip(first, band, team) + (lower.begin - band_starts_[band]);
  const Index stride = bands_[band]->size();

  auto matrix = std::make_shared<Tile>();
  double* values = matrix->reshape<double>(upper.size() + lower.size());
  const auto row = [&](Index place) { return values + place * matrix->stride; };
  for (Index r = 0; r < upper.size(); ++r) {
    double* out = std::copy_n(own_blocks_[first].data() + r * upper.size(), upper.size(), row(r));
    std::copy_n(between + r * stride, lower.size(), out);
  }
  for (Index r = 0; r < lower.size(); ++r) {
    double* out = row(upper.size() + r);
    for (Index c = 0; c < upper.size(); ++c) *out++ = between[c * stride + r];
    std::copy_n(own_blocks_[second].data() + r * lower.size(), lower.size(), out);
  }
  data_.counts.reused += upper.size() * upper.size() + lower.size() * lower.size();
  return std::make_unique<MatrixProduct>(std::move(matrix), upper, lower);
}

}  // namespace svmcore
