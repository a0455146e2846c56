// Whole numbers of last places span a lattice of changes to X'beta. Its point nearest to the wanted
// change is found by the reduction of Lenstra, Lenstra and Lovasz and Babai's nearest planes.

#include "linear/lattice.hpp"

namespace svmcore::linear {
namespace {

constexpr Index kMostRows = 24;
constexpr Index kMostColumns = 48;
constexpr Index kMostSwaps = 20'000;
constexpr double kMostPlaces = 0x1p36;  // beyond this, float64 could not follow the cancellation

class Lattice {
 public:
  Lattice(std::vector<Vector> basis, TimedTeam& team) : basis_(std::move(basis)), normals_(basis_) {
    Index swaps = 0;
    for (Index k = 0; k < std::ssize(basis_);) {
      team.checkpoint();
      shorten(basis_[k], k);
      normals_[k] = basis_[k];
      for (Index j = 0; j < k; ++j) add_scaled(normals_[j], -along(normals_[k], j), normals_[k]);
      if (k > 0 && swaps < kMostSwaps &&
          height(k) < (0.9 - std::pow(along(basis_[k], k - 1), 2)) * height(k - 1)) {
        std::swap(basis_[k], basis_[k - 1]);
        ++swaps;
        --k;
      } else {
        ++k;
      }
    }
  }

  // Subtracts a near point of the lattice that the first `count` vectors span.
  void shorten(Vector& vector, Index count) const {
    for (Index j = count - 1; j >= 0; --j) {
      add_scaled(basis_[j], -std::round(along(vector, j)), vector);
    }
  }

 private:
  double height(Index j) const { return dot(normals_[j], normals_[j]); }
  double along(Doubles vector, Index j) const { return dot(vector, normals_[j]) / height(j); }

  std::vector<Vector> basis_;
  std::vector<Vector> normals_;  // by Gram and Schmidt
};

double last_place(double value) { return std::ldexp(1.0, std::ilogb(value) - 52); }

// The most that a unit of each coefficient of w can move f.
Vector column_sizes(const Design& design, TimedTeam& team) {
  Vector sizes(design.columns(), 0.0);
  design.with_rows([&](auto row_at) {
    for (Index i = 0; i < design.rows(); ++i) {
      if (i % 256 == 0) team.checkpoint();
      const auto row = row_at(i);
      for (Index at = 0; at < row.size; ++at) {
        sizes[row.column(at)] = std::max<double>(sizes[row.column(at)], std::abs(row.values[at]));
      }
    }
  });
  // The sum of beta stands for the bias. It must vanish, and the centres carry it into w.
  sizes[0] = 0;
  double sum_size = 0;
  for (Index j = 1; j < design.columns(); ++j) {
    const double centre = j < std::ssize(design.centres()) ? design.centres()[j] : 0;
    sum_size += sizes[j] * (sizes[j] + std::abs(centre));
  }
  sizes[0] = sum_size;
  return sizes;
}

}  // namespace

void round_together(const Problem& problem, Iterate& point, TimedTeam& team) {
  const Design& design = problem.design;
  Vector& beta = point.beta;
  std::vector<Index> rows = index_range(0, design.rows());
  std::erase_if(rows, [&](Index i) {
    return !std::isnormal(beta[i]) ||
           problem.quadratic()->room(i, beta[i]) < 4 * kMostPlaces * last_place(beta[i]);
  });
  // Large coefficients reach far, and only the smallest can make the sum exactly zero.
  std::ranges::stable_sort(rows, std::less{}, [&](Index i) { return std::abs(beta[i]); });
  rows = evenly_spaced(rows, kMostRows);
  const Index count = std::ssize(rows);
  if (count < 2) return;
  const Vector sizes = column_sizes(design, team);
  std::vector<Index> columns = index_range(0, design.columns());
  std::ranges::stable_sort(columns, std::greater{}, [&](Index j) { return sizes[j]; });
  columns.resize(std::min(kMostColumns, design.columns()));

  // A change's effects on f through those columns, then a small penalty on each row's places.
  const Index width = std::ssize(columns);
  const auto effects = [&](Doubles change) {
    Vector vector(width + count, 0.0);
    for (Index k = 0; k < width; ++k) vector[k] = sizes[columns[k]] * change[columns[k]];
    return vector;
  };
  const double penalty = sizes[0] * last_place(beta[rows.back()]) / kMostPlaces;
  std::vector<Vector> basis;
  Vector change;
  for (Index k = 0; k < count; ++k) {
    change.assign(design.columns(), 0.0);
    design.with_rows(
        [&](auto row_at) { row_at(rows[k]).add_to(last_place(beta[rows[k]]), change.data()); });
    basis.push_back(effects(change));
    basis.back()[width + k] = penalty;
  }
  change.assign(design.columns(), 0.0);
  design.add_transposed(point.low, change, team);
  Vector left = effects(change);
  Lattice(std::move(basis), team).shorten(left, count);

  if (!std::ranges::all_of(Doubles(left).last(count), [&](double entry) {
        return std::abs(entry / penalty) <= kMostPlaces;
      })) {
    return;
  }
  for (Index k = 0; k < count; ++k) {
    beta[rows[k]] -= std::round(left[width + k] / penalty) * last_place(beta[rows[k]]);
  }
}

}  // namespace svmcore::linear
