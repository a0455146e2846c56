#include "product/kernel_scales.hpp"

#include "base/tuning.hpp"

namespace svmcore {
namespace {

constexpr Index kChunk = 256;
// A group spans a factor of four in size. The outermost take all that lies beyond them.
constexpr int kGroups = 64;
// The Products add up to this many float32 terms before they widen them.
constexpr double kNarrowAdditions = 16;
// Decision values are float64. A sum whose terms cancel so far that they would be off by hundreds
// of tolerances is of no use however exactly it is known here, so no term counts as surer than
// this.
constexpr double kLeastUncertainty = kUnit64 / 256;

std::uint8_t group_for(Extents extents) {
  double size = 0;
  for (const Extent& extent : extents) size += extent.size;
  const int exponent = std::ilogb(std::clamp(size, 1e-100, 1e100));
  return static_cast<std::uint8_t>(std::clamp(exponent / 2 + kGroups / 4, 0, kGroups - 1));
}

// No value of a symmetric matrix exceeds the largest in either of its rows.
double largest_in_row(const Matrix& matrix, Index row) {
  return matrix.with_view([row](const auto& view) {
    std::array<double, 8> largest{};
    view.for_each_stored(row, [&](Index column, double value) {
      largest[column & 7] = std::max(largest[column & 7], std::abs(value));
    });
    return std::ranges::max(largest);
  });
}

bool within(double value, double limit) {
  return value == 0 || (std::abs(value) < limit && 1 / std::abs(value) < limit);
}

}  // namespace

KernelScales::KernelScales(const TrainingRows& data, Team& team)
    : data_(data),
      measures_(std::ssize(data.plan.frames())),
      extents_(kGroups),
      largest_(measures_) {
  measure_new_members(team);
}

void KernelScales::measure_new_members(Team& team) {
  const Index known = std::ssize(group_of_);
  const Index count = std::ssize(data_.rows);
  group_of_.resize(count);
  error_scale_.resize(count);
  steepness_.resize(count);
  const KernelPlan& plan = data_.plan;
  const double reading = plan.uses(Measure::Kind::lookup) ? static_cast<double>(count) : 0;
  std::mutex mutex;
  team.split(count - known, plan.cycles_per_row() + reading, kChunk, [&](Index begin, Index end) {
    for (Index first = known + begin; first < known + end; first += kChunk) {
      measure(index_range(first, std::min(known + end, first + kChunk)), mutex);
    }
  });
}

void KernelScales::measure(Indices members, std::mutex& mutex) {
  const KernelPlan& plan = data_.plan;
  Team alone(1);
  const Points<double> points = data_.points<double>(members, alone);
  const std::vector<double> diagonal = diagonal_of(plan, points);
  std::vector<Extent> all(points.size() * measures_);
  const auto extents_at = [&](Index k) { return std::span(all).subspan(k * measures_, measures_); };
  double steepest = 0;
  for (Index k = 0; k < points.size(); ++k) {
    const std::span<Extent> own = extents_at(k);
    include_point(plan, points, k, own);
    double exponent = 0;
    bool finite = std::isfinite(diagonal[k] * 1e8);
    for (Index m = 0; m < measures_; ++m) {
      const Frame& frame = plan.frames()[m];
      if (frame.measure.kind == Measure::Kind::lookup) {
        own[m].size = largest_in_row(data_.inputs[frame.measure.input].matrix, points.rows[k]);
      }
      finite = finite && std::isfinite(own[m].size * 4);
      if (std::isfinite(frame.steepness)) exponent += frame.steepness * own[m].size;
    }
    require(finite,
            "the kernel overflows float64 on X: scale the features, or lower gamma or degree");
    const double scale = std::sqrt(std::abs(diagonal[k]) + 1e-30) * (1 + exponent);
    error_scale_[members[k]] = static_cast<float>(std::min(scale, 1e30));
    steepness_[members[k]] = static_cast<float>(std::min(exponent, 1e30));
    group_of_[members[k]] = group_for(own);
    steepest = std::max(steepest, exponent);
  }

  const std::scoped_lock lock(mutex);
  steepest_ = std::max(steepest_, steepest);
  for (Index k = 0; k < points.size(); ++k) {
    largest_diagonal_ = std::max(largest_diagonal_, std::abs(diagonal[k]));
    std::vector<Extent>& group = extents_[group_of_[members[k]]];
    group.resize(measures_);
    for (Index m = 0; m < measures_; ++m) {
      group[m].include(extents_at(k)[m]);
      largest_[m].include(extents_at(k)[m]);
    }
  }
}

// A distance that only enters a Gaussian needs no room for further products.
bool KernelScales::all_within(double limit) const {
  for (Index m = 0; m < measures_; ++m) {
    const Frame& frame = data_.plan.frames()[m];
    const double size = largest_[m].size;
    const bool vanishes = frame.only_distances && frame.steepness * size < 1e30 && size < 1e30;
    if (!within(size, limit) && !(vanishes && size > 1)) return false;
  }
  const auto fine_node = [&](const Node& n) { return within(n.a, limit) && within(n.b, limit); };
  return within(largest_diagonal_, limit) &&
         std::ranges::all_of(data_.plan.expression().nodes, fine_node);
}

bool KernelScales::suits_float32(double steepest_allowed) const {
  if (!all_within(1e12) || data_.plan.is_external()) return false;
  if (steepest_ <= steepest_allowed) return true;
  const auto far =
      std::ranges::count_if(steepness_, [&](float own) { return own > steepest_allowed; });
  return static_cast<double>(far) <=
         kTuning.strategy.far_rows * static_cast<double>(steepness_.size());
}

// Every value of a function that has entered a sum has passed through `data_`.
std::vector<Extent> KernelScales::extents_of(Index group) const {
  std::vector<Extent> extents = extents_[group];
  for (Index m = 0; m < measures_; ++m) {
    const bool called = data_.plan.frames()[m].measure.kind == Measure::Kind::callback;
    if (called) extents[m].size = data_.largest_called_value;
  }
  return extents;
}

void KernelScales::add_terms(Load& load, const Terms& terms, double uncertainty) const {
  const Indices sources = terms.sources;
  load.parts.resize(kGroups);
  load.batches += ceil_div(std::ssize(sources), Terms::kBatch);
  for (Index s = 0; s < std::ssize(sources); ++s) {
    Load::Part& part = load.parts[group_of_[sources[s]]];
    const double size = std::abs(terms.coefficients[s]);
    part.mass += size;
    part.uncertainty += size * (uncertainty + data_.uncertainty_of(sources[s]));
  }
}

std::vector<double> KernelScales::errors(Indices targets, const Load& load, Precision precision,
                                         std::optional<double> least_exponent,
                                         Doubles value_errors) const {
  const Index additions = std::min(load.longest_batch, std::ssize(group_of_)) + 4 * load.batches;
  const double adding = rounding_of(static_cast<double>(additions)) +
                        rounding_of(kNarrowAdditions, unit_roundoff(precision));
  double mass = 0;
  std::vector<Index> loaded;
  std::vector<std::vector<Extent>> sources;
  for (Index group = 0; group < std::ssize(load.parts); ++group) {
    if (load.parts[group].mass == 0) continue;
    mass += load.parts[group].mass;
    loaded.push_back(group);
    sources.push_back(extents_of(group));
  }
  const auto error_in = [&](Index group) {
    const std::vector<Extent> own = extents_of(group);
    double error = load.skipped;
    for (Index k = 0; k < std::ssize(loaded); ++k) {
      const Load::Part& part = load.parts[loaded[k]];
      const ValueBound value =
          bound_values(data_.plan, own, sources[k], precision, least_exponent.value_or(0));
      error += value.size * (part.mass * adding + part.uncertainty);
      if (least_exponent) error += part.mass * value.error;
    }
    return std::isnan(error) ? kInfinity : error;
  };
  std::array<double, kGroups> by_group;
  by_group.fill(-1);
  std::vector<double> found(targets.size());
  for (Index t = 0; t < std::ssize(targets); ++t) {
    double& shared = by_group[group_of_[targets[t]]];
    if (shared < 0) shared = error_in(group_of_[targets[t]]);
    found[t] = value_errors.empty() ? shared : shared + mass * value_errors[t];
  }
  return found;
}

std::vector<Bounded> KernelScales::precise_sums(Indices targets, const Terms& terms,
                                                double uncertainty, Team& team) const {
  std::vector<KernelTerm> own(terms.sources.size());
  for (Index s = 0; s < std::ssize(own); ++s) {
    own[s] = {data_.rows[terms.sources[s]], terms.coefficients[s],
              kLeastUncertainty + uncertainty + data_.uncertainty_of(terms.sources[s])};
  }
  data_.counts.computed += std::ssize(targets) * std::ssize(own);
  return svmcore::precise_sums(data_.plan, data_.inputs, take(data_.rows, targets), own,
                               terms.negligible, terms.deadline, team);
}

}  // namespace svmcore
