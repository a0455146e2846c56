#include "smo/inner_solver.hpp"

#include "base/tuning.hpp"
#include "simd/dispatch.hpp"
#include "smo/free_step.hpp"

namespace svmcore {
namespace {

template <class T>
class TileSolver {
 public:
  TileSolver(const Problem& problem, Doubles values, const WorkingSet& set,
             const Extremes& extremes, Tile& tile)
      : groups_(problem.groups()),
        size_(tile.size),
        stride_(tile.stride),
        vectors_(ceil_div(size_, simd_.lanes)),
        unit_(std::ldexp(1.0, std::clamp(std::ilogb(extremes.gap()), -1000, 1000))),
        matrix_(tile.values<T>()),
        values_(take(values, set.variables)),
        lower_(take(problem.lower, set.variables)),
        upper_(take(problem.upper, set.variables)),
        group_(size_),
        gradient_(stride_, T{0}),
        diagonal_(stride_, T{0}),
        rise_(groups_ * stride_, kBlocked),
        fall_(groups_ * stride_, -kBlocked) {
    for (Index k = 0; k < size_; ++k) {
      const Index v = set.variables[k];
      const int group = group_[k] = problem.group_of(v);
      // Only differences within a group matter, and near its level float32 resolves them.
      gradient_[k] = static_cast<T>((set.gradients[k] - extremes.level(group)) / unit_);
      T& entry = matrix_[k * stride_ + k];
      largest_ = std::max({largest_, std::abs(entry), std::abs(matrix_[k])});
      entry += static_cast<T>(problem.ridge_of(v));
      diagonal_[k] = entry;
      mark(k, group);
    }
  }

  InnerResult solve(const InnerLimits& limits, Team& team) {
    const double target = limits.gap / unit_;
    const auto in_time = [&] {
      team.checkpoint();
      return !limits.deadline.reached();
    };
    int group = 0;
    simd::Violation<T> worst = scan(0);
    Index steps = 0;
    for (Index next_newton = kTuning.inner.steps_per_variable_before_newton * size_ +
                             kTuning.inner.steps_before_newton;
         steps < limits.steps && !diverged_; ++steps) {
      if (steps == next_newton) {
        next_newton += move_free_variables(steps, target, in_time);
        worst = scan(group);
      }
      if (groups_ == 2 && (steps % kTuning.inner.steps_per_group == 0 || !(gap(worst) > target))) {
        if (const auto other = scan(1 - group); gap(other) > gap(worst)) {
          group = 1 - group;
          worst = other;
        }
      }
      if (!(gap(worst) > target) || !step(group, worst)) break;
      if (steps % 1024 == 1023 && !in_time()) break;
    }
    return {std::move(values_), steps, {.largest_kernel_value = largest_}};
  }

 private:
  static constexpr T kBlocked = std::numeric_limits<T>::infinity();
  static constexpr T kEpsilon = std::numeric_limits<T>::epsilon();
  static constexpr T kTiny = std::numeric_limits<T>::min() / kEpsilon;

  static double gap(const simd::Violation<T>& worst) { return worst.highest - worst.lowest; }
  simd::Movable<T> movable(int group) const {
    return {rise_.data() + group * stride_, fall_.data() + group * stride_};
  }
  simd::Violation<T> scan(int group) const {
    return simd_.scan(gradient_.data(), movable(group), vectors_);
  }
  void mark(Index k, int group) {
    rise_[group * stride_ + k] = values_[k] < upper_[k] ? 0 : kBlocked;
    fall_[group * stride_ + k] = values_[k] > lower_[k] ? 0 : -kBlocked;
  }

  // Newton steps and SMO steps get equal shares of the time. Returns how many of the latter to make
  // before the next call.
  Index move_free_variables(Index steps, double target, const InTime& in_time) {
    std::vector<Index> free;
    for (Index k = 0; k < size_; ++k) {
      if (values_[k] > lower_[k] && values_[k] < upper_[k]) free.push_back(k);
    }
    const double step_cycles =
        cycles_per_step(size_, sizeof(T) == 4 ? Precision::float32 : Precision::float64);
    const auto steps_behind = [&](double cycles) {
      return static_cast<Index>((newton_cycles_ + cycles) / step_cycles) - steps;
    };
    if (steps_behind(cycles_to_descend(std::ssize(free))) > 0) return size_;

    FreeSet set = gather(free);
    const double cycles = descend(set, target / 4, in_time);
    newton_cycles_ += cycles;
    std::vector<double> gradient(gradient_.data(), gradient_.data() + size_);
    for (Index at = 0; at < set.size(); ++at) {
      const Index k = free[at];
      const double value = set.values[at] * unit_;
      simd_.add_scaled(matrix_ + k * stride_, (value - values_[k]) / unit_, size_, gradient.data());
      set_value(k, value, group_[k]);
    }
    for (Index k = 0; k < size_; ++k) gradient_[k] = static_cast<T>(gradient[k]);
    return std::max(steps_behind(cycles_to_descend(set.size())), size_ / 8 + 1);
  }

  FreeSet gather(Indices free) const {
    FreeSet set{.groups = take(group_, free), .rounding = kEpsilon};
    set.matrix.reserve(free.size() * free.size());
    for (const Index k : free) {
      for (const Index j : free) set.matrix.push_back(matrix_[k * stride_ + j]);
      set.gradients.push_back(gradient_[k]);
      set.values.push_back(values_[k] / unit_);
      set.lower.push_back(lower_[k] / unit_);
      set.upper.push_back(upper_[k] / unit_);
    }
    return set;
  }

  // Of a variable's own kernel values. Those of a distance have zeros on the diagonal.
  double own_scale(Index k) const { return diagonal_[k] != 0 ? std::abs(diagonal_[k]) : largest_; }

  // A problem without a solution runs off to infinity. Once rounding errors dwarf the gap, the
  // outer loop must judge.
  void set_value(Index k, double value, int group) {
    diverged_ = diverged_ || std::abs(value - values_[k]) * own_scale(k) > 1e20 * unit_;
    values_[k] = value;
    mark(k, group);
  }

  bool step(int group, simd::Violation<T>& worst) {
    const Index i = worst.riser;
    const T* row_i = matrix_ + i * stride_;
    // A curvature below the rounding error, or a negative one, is treated as just above zero.
    const T least_curvature = 2 * kEpsilon * std::abs(diagonal_[i]) + kTiny;
    const Index j =
        simd_.best_partner(gradient_.data(), movable(group).fall, diagonal_.data(), row_i,
                           gradient_[i], diagonal_[i], least_curvature, vectors_);
    if (j < 0) return false;

    const double curvature = double{diagonal_[i]} + diagonal_[j] - 2.0 * row_i[j];
    const double room_i = upper_[i] - values_[i];
    const double room_j = values_[j] - lower_[j];
    const double ideal = unit_ * (double{gradient_[j]} - gradient_[i]) /
                         std::max<double>(curvature, least_curvature);
    const double length = std::min({ideal, room_i, room_j});
    // Landing within rounding of a bound counts as landing on it.
    const double reach = length * (1 + 1e-14);
    set_value(i, reach >= room_i ? upper_[i] : std::min(values_[i] + length, upper_[i]), group);
    set_value(j, reach >= room_j ? lower_[j] : std::max(values_[j] - length, lower_[j]), group);
    worst = simd_.step_and_scan(gradient_.data(), static_cast<T>(length / unit_), row_i,
                                matrix_ + j * stride_, movable(group), vectors_);
    return true;
  }

  const simd::Routines<T>& simd_ = simd::routines<T>();
  int groups_;
  Index size_;
  Index stride_;
  Index vectors_;
  // Of the gradients: a power of two near the gap, so that their squares stay in range.
  double unit_;
  T* matrix_;
  std::vector<double> values_;
  std::vector<double> lower_;
  std::vector<double> upper_;
  std::vector<int> group_;
  Buffer<T> gradient_;
  Buffer<T> diagonal_;
  Buffer<T> rise_;
  Buffer<T> fall_;
  T largest_ = 0;
  double newton_cycles_ = 0;
  bool diverged_ = false;
};

}  // namespace

InnerResult solve_tile(const Problem& problem, Doubles values, const WorkingSet& set,
                       const Extremes& extremes, Tile& tile, const InnerLimits& limits,
                       Team& team) {
  InnerResult result =
      tile.precision == Precision::float32
          ? TileSolver<float>(problem, values, set, extremes, tile).solve(limits, team)
          : TileSolver<double>(problem, values, set, extremes, tile).solve(limits, team);
  TileScales& scales = result.scales;
  double mass = 0;
  for (Index k = 0; k < tile.size; ++k) {
    const Index v = set.variables[k];
    const double value = result.values[k];
    const double own_term = std::abs(value * tile.at(k, k));
    mass += std::abs(value);
    scales.typical_kernel_value += own_term;
    if (!problem.is_free(v, value)) continue;
    const double parts =
        own_term + std::abs(problem.linear[v]) + std::abs(extremes.level(problem.group_of(v)));
    scales.coarsest_resolution = std::max(scales.coarsest_resolution, 2 * kUnit64 * parts);
    const double own = 2 * kUnit64 * (own_term + std::abs(problem.linear[v]));
    if (scales.finest_variable >= 0 && own >= scales.finest_resolution) continue;
    scales.finest_variable = v;
    scales.finest_resolution = own;
  }
  if (mass > 0) scales.typical_kernel_value /= mass;
  return result;
}

}  // namespace svmcore
