#include "data/statistics.hpp"

#include <bit>
#include <cmath>

namespace svmcore {
namespace {

// The weighted mean of term(entry) over all entries. Rows are added in order, whatever the team.
template <class Term>
double mean_over_entries(const Matrix& matrix, Indices rows, Doubles weights, Team& team,
                         Term term) {
  std::vector<double> row_sums(rows.size());
  team.split(std::ssize(rows), 4 * matrix.stored_per_row(), 1, [&](Index begin, Index end) {
    for (Index k = begin; k < end; ++k) {
      matrix.prefetch_ahead(rows, k);
      Index zeros = matrix.columns;
      double sum = 0;
      matrix.for_each_nonzero(rows[k], [&](Index, double value) {
        sum += term(value);
        --zeros;
      });
      row_sums[k] = sum + static_cast<double>(zeros) * term(0.0);
    }
  });
  const double total = std::inner_product(weights.begin(), weights.end(), row_sums.begin(), 0.0);
  const double weight = std::accumulate(weights.begin(), weights.end(), 0.0);
  return total / (weight * static_cast<double>(matrix.columns));
}

}  // namespace

Index first_non_finite_row(const Matrix& matrix, Team& team) {
  std::mutex mutex;
  Index first = -1;
  team.split(matrix.rows, matrix.stored_per_row(), 1, [&](Index begin, Index end) {
    matrix.with_view([&](const auto& view) {
      for (Index row = begin; row < end; ++row) {
        // Only a full exponent carries into the sign bit. Unlike a comparison, this vectorises.
        std::uint64_t carries = 0;
        view.for_each_stored(row, [&](Index, double value) {
          carries |= (std::bit_cast<std::uint64_t>(value) & (0x7FFULL << 52U)) + (1ULL << 52U);
        });
        if ((carries >> 63U) == 0) continue;
        const std::scoped_lock lock(mutex);
        if (first < 0 || row < first) first = row;
        return;
      }
    });
  });
  return first;
}

double entry_variance(const Matrix& matrix, Indices rows, Doubles weights, Team& team) {
  const double mean = mean_over_entries(matrix, rows, weights, team, [](double x) { return x; });
  return mean_over_entries(matrix, rows, weights, team,
                           [mean](double x) { return (x - mean) * (x - mean); });
}

}  // namespace svmcore
