#include "kernel/decay.hpp"

#include <array>
#include <cmath>

namespace svmcore {
namespace {

constexpr Index kSampleRows = 128;
constexpr double kLastDigit = 1e-7;
constexpr double kVanished = 1e-40;
constexpr Index kTableSize = 128;
constexpr double kTableStep = 1.05;
// Distances and bounds are computed in float64, which this allows for many times over.
constexpr double kMargin = 1 + 1e-6;

struct Span {
  double low;
  double high;
  double diagonal;  // the value between equal rows, or NaN if that depends on the row

  double size() const { return std::max(-low, high); }
};

// Interval arithmetic over all pairs whose distance in one measure is at least `least`.
class Envelope {
 public:
  Envelope(const KernelPlan& plan, Extents largest, Index measure)
      : plan_(plan), largest_(largest), measure_(measure), stack_(plan.stack_depth()) {}

  double beyond(double least) {
    least_ = least;
    const Span all = plan_.expression().evaluate(*this, stack_.data());
    return std::isnan(all.low) || std::isnan(all.high) ? kInfinity : all.size();
  }

  Span similarity(Index m) const {
    const bool external = plan_.frames()[m].measure.external();
    const double size = external ? kInfinity : 2 * largest_[m].size;
    return {-size, size, kVaries};
  }
  Span distance(Index m) const { return {m == measure_ ? least_ : 0, kInfinity, 0}; }
  Span gaussian(Index m, double gamma) const { return exp(distance(m), -gamma); }
  static Span tanimoto(Index /*m*/) { return {-1, 1, kVaries}; }
  static Span exp(const Span& in, double factor) {
    const Span power = affine(in, factor, 0);
    return {std::exp(power.low), std::exp(power.high), std::exp(power.diagonal)};
  }
  static Span affine(const Span& in, double factor, double offset) {
    if (factor == 0) return {offset, offset, offset};
    const auto [low, high] = std::minmax({factor * in.low, factor * in.high});
    return {low + offset, high + offset, factor * in.diagonal + offset};
  }
  static Span power(const Span& in, double exponent) {
    const double diagonal = std::pow(in.diagonal, exponent);
    if (exponent < 0) return {-kInfinity, kInfinity, diagonal};
    const double high = std::pow(in.size(), exponent);
    return {in.low < 0 ? -high : std::pow(in.low, exponent), high, diagonal};
  }
  static Span tanh(const Span& in) {
    return {std::tanh(in.low), std::tanh(in.high), std::tanh(in.diagonal)};
  }
  static Span normalize(const Span& in) {
    return in.diagonal > 0 ? affine(in, 1 / in.diagonal, 0) : Span{-kInfinity, kInfinity, kVaries};
  }
  static Span add(const Span& a, const Span& b) {
    return {a.low + b.low, a.high + b.high, a.diagonal + b.diagonal};
  }
  static Span multiply(const Span& a, const Span& b) {
    const double size = a.size() * b.size();
    const bool positive = a.low >= 0 && b.low >= 0;
    return {positive ? a.low * b.low : -size, size, a.diagonal * b.diagonal};
  }

 private:
  static constexpr double kVaries = std::numeric_limits<double>::quiet_NaN();

  const KernelPlan& plan_;
  Extents largest_;
  Index measure_;
  double least_ = 0;
  std::vector<Span> stack_;
};

// Within a factor of two, where the values have vanished. Infinite if they never do.
double vanishing_distance(Envelope& envelope) {
  const double vanished = kVanished * envelope.beyond(0);
  int low = -1000;
  int high = 1000;
  if (!(vanished > 0 && vanished < kInfinity && envelope.beyond(std::ldexp(1.0, high)) <= vanished))
    return kInfinity;
  while (high - low > 1) {
    const int middle = (low + high) / 2;
    (envelope.beyond(std::ldexp(1.0, middle)) <= vanished ? high : low) = middle;
  }
  return std::ldexp(1.0, high);
}

// The sum of term(the near end of one interval, that of the other) where they do not overlap.
template <class Term>
double sum_of_gaps(const double* low, const double* high, const Box& other, Term term) {
  constexpr Index kChains = 4;
  const auto at = [&](Index k) {
    const double upper = std::max(low[k], other.low[k]);
    return term(std::min({high[k], other.high[k], upper}), upper);
  };
  std::array<double, kChains> sums{};
  Index k = 0;
  for (; k + kChains <= std::ssize(other.low); k += kChains) {
    for (Index chain = 0; chain < kChains; ++chain) sums[chain] += at(k + chain);
  }
  for (; k < std::ssize(other.low); ++k) sums[0] += at(k);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace

Index axes_of(const Frame& frame) {
  return frame.varying.empty() ? frame.columns : std::ssize(frame.varying);
}

void append_axes(Axes& axes, const Frame& frame, const Inputs& inputs, double scale,
                 bool all_columns) {
  const std::vector<Index> columns =
      all_columns || frame.varying.empty() ? index_range(0, frame.columns) : frame.varying;
  axes.append(inputs[frame.measure.input].matrix, columns,
              frame.centre.empty() ? std::vector(columns.size(), 0.0) : take(frame.centre, columns),
              scale);
}

std::optional<Decay> Decay::of(const KernelPlan& plan, const Inputs& inputs, Indices rows,
                               Extents largest, Index most_axes) {
  std::optional<Decay> best;
  const std::vector<Index> sample = evenly_spaced(rows, kSampleRows);
  for (Index m = 0; m < std::ssize(plan.frames()); ++m) {
    const Frame& frame = plan.frames()[m];
    if (frame.measure.external() || axes_of(frame) > most_axes || frame.columns == 0) continue;
    Envelope envelope(plan, largest, m);
    const double last = vanishing_distance(envelope);
    if (std::isinf(last)) continue;
    Decay decay;
    decay.frame_ = frame;
    decay.distances_.assign(kTableSize, 0.0);
    double distance = last;
    for (Index k = kTableSize - 1; k > 0; --k, distance /= kTableStep)
      decay.distances_[k] = distance;
    for (const double least : decay.distances_)
      decay.bounds_.push_back(kMargin * envelope.beyond(least / kMargin));

    const Matrix& matrix = inputs[frame.measure.input].matrix;
    const double far = decay.reach(kLastDigit * decay.peak());
    const Index pairs = std::ssize(sample) / 2;
    for (Index k = 0; k < pairs; ++k) {
      const RowPair pair{frame.measure.kind, &matrix, sample[k], &matrix, sample[k + pairs]};
      if (pair.distance() > far) decay.far_share_ += 1 / static_cast<double>(pairs);
    }
    if (!best || decay.far_share_ > best->far_share_) best = std::move(decay);
  }
  return best;
}

// The origin is left alone, so that coordinates are exact however large they are.
Axes Decay::axes(const Inputs& inputs) const {
  Axes axes;
  std::vector<Index> columns =
      frame_.varying.empty() ? index_range(0, frame_.columns) : frame_.varying;
  std::vector<double> origin(columns.size(), 0.0);
  axes.append(inputs[frame_.measure.input].matrix, std::move(columns), std::move(origin), 1);
  return axes;
}

double Decay::reach(double bound) const {
  const auto found = std::ranges::partition_point(bounds_, [&](double b) { return b > bound; });
  return found == bounds_.end() ? kInfinity : distances_[found - bounds_.begin()];
}

double Decay::distance(const double* low, const double* high, const Box& other) const {
  if (frame_.measure.kind == Measure::Kind::product)
    return sum_of_gaps(low, high, other, [](double x, double z) { return (z - x) * (z - x); });
  if (frame_.measure.kind == Measure::Kind::minimum)
    return sum_of_gaps(low, high, other, [](double x, double z) { return z - x; });
  return sum_of_gaps(low, high, other,
                     [](double x, double z) { return z > x ? (z - x) * (z - x) / (z + x) : 0; });
}

}  // namespace svmcore
