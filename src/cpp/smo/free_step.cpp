#include "smo/free_step.hpp"

#include <algorithm>
#include <cmath>

#include "base/tuning.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

double inner(Doubles a, Doubles b) {
  return simd::routines<double>().dot(a.data(), b.data(), std::ssize(a));
}

// The Cholesky factor U'U of a matrix from which variables can be struck out.
class Factor {
 public:
  // Variables that would make the matrix indefinite are struck out from the start, and so are
  // those for which there is no time.
  Factor(std::vector<double> matrix, Doubles least_pivots, const InTime& in_time)
      : size_(std::ssize(least_pivots)), upper_(std::move(matrix)), kept_(size_, false) {
    for (Index k = 0; k < size_; ++k) {
      double* own = row(k);
      for (Index j = 0; j < k; ++j) {
        if (kept_[j]) simd_.add_scaled(row(j) + k, -row(j)[k], size_ - k, own + k);
      }
      kept_[k] = own[k] > least_pivots[k];
      if (!kept_[k]) continue;
      const double scale = 1 / std::sqrt(own[k]);
      for (Index j = k; j < size_; ++j) own[j] *= scale;
      if (k % 64 == 63 && !in_time()) break;
    }
  }

  bool keeps(Index k) const { return kept_[k]; }

  // Rotates the variable's row into the rows below it.
  void remove(Index variable) {
    kept_[variable] = false;
    double* rest = row(variable);
    for (Index k = variable + 1; k < size_; ++k) {
      if (!kept_[k]) continue;
      double* own = row(k);
      const double length = std::hypot(own[k], rest[k]);
      const double cosine = own[k] / length;
      const double sine = rest[k] / length;
      for (Index j = k; j < size_; ++j) {
        const double rotated = cosine * own[j] + sine * rest[j];
        rest[j] = cosine * rest[j] - sine * own[j];
        own[j] = rotated;
      }
    }
  }

  // Solves U'x = b.
  std::vector<double> forward(std::vector<double> b) {
    for (Index k = 0; k < size_; ++k) {
      b[k] = kept_[k] ? b[k] / row(k)[k] : 0;
      if (b[k] != 0) simd_.add_scaled(row(k) + k + 1, -b[k], size_ - k - 1, b.data() + k + 1);
    }
    return b;
  }

  // Solves U x = b.
  std::vector<double> backward(std::vector<double> b) {
    for (Index k = size_ - 1; k >= 0; --k) {
      if (!kept_[k]) continue;
      b[k] = (b[k] - simd_.dot(row(k) + k + 1, b.data() + k + 1, size_ - k - 1)) / row(k)[k];
    }
    return b;
  }

 private:
  double* row(Index k) { return upper_.data() + k * size_; }

  const simd::Routines<double>& simd_ = simd::routines<double>();
  Index size_;
  std::vector<double> upper_;
  std::vector<bool> kept_;
};

// Adding a constant within each group changes nothing along directions whose sums are zero, and
// makes conditionally positive kernels positive.
Factor factorise(const FreeSet& free, const InTime& in_time) {
  const Index size = free.size();
  std::vector<double> scales(size);
  for (Index k = 0; k < size; ++k) {
    scales[k] = std::max(std::abs(free.matrix[k * size + k]), std::abs(free.matrix[k]));
  }
  std::vector<double> shifts = scales;
  std::ranges::nth_element(scales, scales.begin() + size / 2);
  const double constant = scales[size / 2];

  std::vector<double> matrix = free.matrix;
  for (Index k = 0; k < size; ++k) {
    for (Index j = k; j < size; ++j) {
      matrix[k * size + j] += free.groups[k] == free.groups[j] ? constant : 0;
    }
    shifts[k] = free.rounding * std::sqrt(static_cast<double>(size)) * (shifts[k] + constant);
    matrix[k * size + k] += 2 * shifts[k];
  }
  return {std::move(matrix), shifts, in_time};
}

class Descent {
 public:
  Descent(FreeSet& free, const InTime& in_time)
      : free_(free), in_time_(in_time), factor_(factorise(free, in_time)) {}

  // Returns the number of moves.
  Index run(double target) {
    Index moves = 0;
    for (Index refinements = 0;
         refinements < kTuning.inner.newton_refinements && level_gradients() > target;) {
      ++moves;
      if (!move_along(newton_direction())) ++refinements;
      if (!in_time_()) break;
    }
    return moves;
  }

 private:
  bool moves_in(int group, Index k) const { return factor_.keeps(k) && free_.groups[k] == group; }

  // Takes each group's common level off its gradients, and returns the gap.
  double level_gradients() {
    double gap = 0;
    for (const int group : {0, 1}) {
      double low = kInfinity;
      double high = -kInfinity;
      for (Index k = 0; k < free_.size(); ++k) {
        if (!moves_in(group, k)) continue;
        low = std::min(low, free_.gradients[k]);
        high = std::max(high, free_.gradients[k]);
      }
      for (Index k = 0; k < free_.size(); ++k) {
        if (moves_in(group, k)) free_.gradients[k] -= low / 2 + high / 2;
      }
      gap = std::max(gap, high - low);
    }
    return gap;
  }

  // Between the two triangular solves, each sum constraint is a plain projection.
  std::vector<double> newton_direction() {
    std::vector<double> uphill = factor_.forward(free_.gradients);
    std::vector<double> earlier_normal;
    for (const int group : {0, 1}) {
      std::vector<double> normal(free_.size());
      for (Index k = 0; k < free_.size(); ++k) normal[k] = moves_in(group, k) ? 1 : 0;
      normal = factor_.forward(std::move(normal));
      project_out(earlier_normal, normal);
      project_out(normal, uphill);
      earlier_normal = std::move(normal);
    }
    std::vector<double> direction = factor_.backward(std::move(uphill));
    for (double& entry : direction) entry = -entry;
    for (const int group : {0, 1}) balance(group, direction);
    return direction;
  }

  static void project_out(Doubles normal, std::vector<double>& vector) {
    const double norm = inner(normal, normal);
    if (norm == 0) return;
    simd::routines<double>().add_scaled(normal.data(), -inner(normal, vector) / norm,
                                        std::ssize(normal), vector.data());
  }

  // The longest entry makes up for the rounding errors in a group's sum.
  void balance(int group, std::vector<double>& direction) const {
    double sum = 0;
    Index longest = -1;
    for (Index k = 0; k < free_.size(); ++k) {
      if (!moves_in(group, k)) continue;
      sum += direction[k];
      if (longest < 0 || std::abs(direction[k]) > std::abs(direction[longest])) longest = k;
    }
    if (longest >= 0) direction[longest] -= sum;
  }

  // Returns whether a variable met its bound.
  bool move_along(Doubles direction) {
    const Index size = free_.size();
    const auto bound = [&](Index k) { return direction[k] > 0 ? free_.upper[k] : free_.lower[k]; };
    const auto room = [&](Index k) { return (bound(k) - free_.values[k]) / direction[k]; };
    std::vector<double> change(size, 0.0);
    double length = 1;
    for (Index k = 0; k < size; ++k) {
      if (direction[k] == 0) continue;
      change[k] = inner(Doubles(free_.matrix).subspan(k * size, size), direction);
      length = std::min(length, room(k));
    }
    const double slope = inner(free_.gradients, direction);
    const double curvature = inner(change, direction);
    if (!(slope < 0) || !std::isfinite(curvature)) return false;
    if (curvature > 0) length = std::min(length, -slope / curvature);

    bool met = false;
    for (Index k = 0; k < size; ++k) {
      if (direction[k] == 0) continue;
      const bool meets = room(k) <= length * (1 + 1e-14);
      free_.values[k] = meets ? bound(k)
                              : std::clamp(free_.values[k] + length * direction[k], free_.lower[k],
                                           free_.upper[k]);
      free_.gradients[k] += length * change[k];
      if (meets) factor_.remove(k);
      met = met || meets;
    }
    return met;
  }

  FreeSet& free_;
  const InTime& in_time_;
  Factor factor_;
};

double cycles_to_move(Index variables) {
  const auto size = static_cast<double>(variables);
  return 1000 + size * (200 + size);
}

}  // namespace

double cycles_to_descend(Index variables) {
  const auto size = static_cast<double>(variables);
  return size * size * (15 + size / 12) + cycles_to_move(variables);
}

double descend(FreeSet& free, double target, const InTime& in_time) {
  if (free.size() < 3) return 0;
  const auto moves = static_cast<double>(Descent(free, in_time).run(target));
  return cycles_to_descend(free.size()) + moves * cycles_to_move(free.size());
}

}  // namespace svmcore
