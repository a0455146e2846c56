// The direction is the leading eigenvector of Σ d dᵀ, over the differences d between successive
// rows. That is the first principal component, without a mean that would make sparse rows dense.

#include "data/widest_direction.hpp"

#include <cmath>
#include <unordered_map>

#include "base/tuning.hpp"

namespace svmcore {
namespace {

constexpr CellTuning kCells = kTuning.cells;

// Half of it, which cannot overflow.
SparseVector difference(const SparseVector& a, const SparseVector& b) {
  SparseVector result;
  auto x = a.begin();
  auto z = b.begin();
  while (x != a.end() || z != b.end()) {
    const bool in_a = z == b.end() || (x != a.end() && x->column <= z->column);
    const bool in_b = x == a.end() || (z != b.end() && z->column <= x->column);
    const Index column = in_a ? x->column : z->column;
    const double value = (in_a ? (x++)->value / 2 : 0) - (in_b ? (z++)->value / 2 : 0);
    if (value != 0) result.push_back({column, value});
  }
  return result;
}

// Numbers the columns in use from 0, and returns the numbers that they had.
std::vector<Index> renumber_columns(std::vector<SparseVector>& vectors) {
  std::unordered_map<Index, Index> numbers;
  std::vector<Index> columns;
  for (SparseVector& vector : vectors) {
    for (Entry& entry : vector) {
      const auto [place, is_new] = numbers.try_emplace(entry.column, std::ssize(columns));
      if (is_new) columns.push_back(entry.column);
      entry.column = place->second;
    }
  }
  return columns;
}

std::vector<double> leading_eigenvector(const std::vector<SparseVector>& units, Doubles lengths,
                                        Index columns) {
  std::vector<double> sorted(lengths.begin(), lengths.end());
  std::ranges::sort(sorted);
  const double longest =
      sorted[static_cast<Index>(kCells.unclipped_share * static_cast<double>(sorted.size() - 1))];
  std::vector<double> vector(columns, 0.0);
  for (Index step = 0; step <= kCells.power_steps; ++step) {
    std::vector<double> next(columns, 0.0);
    for (Index k = 0; k < std::ssize(units); ++k) {
      // Successive differences cancel in a plain sum, so the start gives them irregular factors.
      double along = step == 0 ? 1 + static_cast<double>(scramble(k) % 1024) : 0;
      for (const Entry& entry : units[k]) along += entry.value * vector[entry.column];
      const double length = lengths[k] < longest ? lengths[k] / longest : 1;
      for (const Entry& entry : units[k])
        next[entry.column] += length * length * along * entry.value;
    }
    const double size = std::sqrt(std::inner_product(next.begin(), next.end(), next.begin(), 0.0));
    if (size == 0) break;
    for (Index k = 0; k < columns; ++k) vector[k] = next[k] / size;
  }
  return vector;
}

}  // namespace

double normalize(SparseVector& vector) {
  double largest = 0;
  for (const Entry& entry : vector) largest = std::max(largest, std::abs(entry.value));
  double squares = 0;
  for (Entry& entry : vector) {
    entry.value /= largest;
    squares += entry.value * entry.value;
  }
  const double length = std::sqrt(squares);
  for (Entry& entry : vector) entry.value /= length;
  return largest * length;
}

SparseVector widest_direction(Index count, const std::function<SparseVector(Index)>& row) {
  std::vector<SparseVector> units;
  std::vector<double> lengths;
  SparseVector previous = row(0);
  for (Index k = 1; k < count && std::ssize(units) < kCells.differences; ++k) {
    SparseVector current = row(k);
    if (SparseVector step = difference(current, previous); !step.empty()) {
      lengths.push_back(normalize(step));
      units.push_back(std::move(step));
    }
    previous = std::move(current);
  }
  if (units.empty()) return {};

  const std::vector<Index> columns = renumber_columns(units);
  const std::vector<double> values = leading_eigenvector(units, lengths, std::ssize(columns));
  SparseVector direction;
  for (Index k = 0; k < std::ssize(columns); ++k) {
    if (values[k] != 0) direction.push_back({columns[k], values[k]});
  }
  if (std::ssize(direction) > kCells.most_entries) {
    std::ranges::stable_sort(direction, {}, [](const Entry& e) { return -std::abs(e.value); });
    direction.resize(kCells.most_entries);
  }
  std::ranges::sort(direction, {}, &Entry::column);
  normalize(direction);
  return direction;
}

}  // namespace svmcore
