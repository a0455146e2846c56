#include "data/columns.hpp"

#include <cmath>

namespace svmcore {
namespace {

// Wider tables are very sparse, and an entry for each column would cost more than their rows.
constexpr Index kWidestSurveyed = Index{1} << 18U;
// A row is far if its squared distance from the mean is this many times the median one.
constexpr double kFar = 100;
constexpr Index kTrimmings = 8;
constexpr double kLeastConstantShare = 0.2;
constexpr double kHardlyEverZero = 0.9;

std::vector<double> mean_of(const Matrix& matrix, Indices sample) {
  const double share = 1 / static_cast<double>(sample.size());
  std::vector<double> mean(matrix.columns, 0.0);
  matrix.with_view([&](const auto& view) {
    for (const Index row : sample)
      view.for_each_stored(row, [&](Index k, double value) { mean[k] += value * share; });
  });
  return mean;
}

double squared_distance(const Matrix& matrix, Index row, Doubles mean, double mean_squares) {
  double squares = 0;
  double covered = 0;
  matrix.for_each_nonzero(row, [&](Index k, double value) {
    squares += (value - mean[k]) * (value - mean[k]);
    covered += mean[k] * mean[k];
  });
  return squares + (mean_squares - covered);
}

}  // namespace

std::vector<double> robust_mean(const Matrix& matrix, Indices sample) {
  std::vector<Index> kept(sample.begin(), sample.end());
  for (Index trimmings = 0;; ++trimmings) {
    std::vector<double> mean = mean_of(matrix, kept);
    if (kept.size() < 3 || trimmings == kTrimmings) return mean;
    double mean_squares = 0;
    for (const double entry : mean) mean_squares += entry * entry;
    std::vector<std::pair<double, Index>> rows;
    rows.reserve(kept.size());
    for (const Index row : kept) {
      const double squares = squared_distance(matrix, row, mean, mean_squares);
      rows.emplace_back(std::isnan(squares) ? kInfinity : squares, row);
    }
    auto ordered = rows;
    const auto median = ordered.begin() + std::ssize(ordered) / 2;
    std::ranges::nth_element(ordered, median);
    const double limit = kFar * median->first;
    if (!(limit > 0) || std::erase_if(rows, [&](auto row) { return row.first > limit; }) == 0)
      return mean;
    kept.clear();
    for (const auto& row : rows) kept.push_back(row.second);
  }
}

std::optional<std::vector<Index>> varying_columns(const Matrix& matrix, Indices rows,
                                                  Indices sample, Index most, bool zeros_only) {
  if (rows.empty() || matrix.columns > kWidestSurveyed) return std::nullopt;
  const auto columns = static_cast<double>(matrix.columns);
  most = std::min(most, static_cast<Index>((1 - kLeastConstantShare) * columns));
  std::vector<double> first(matrix.columns, 0.0);
  std::vector<Index> filled;  // the first row's nonzero columns that have not varied yet
  if (!zeros_only) {
    matrix.for_each_nonzero(rows[0], [&](Index k, double value) {
      first[k] = value;
      filled.push_back(k);
    });
  }
  std::vector<std::uint8_t> varies(matrix.columns, 0);
  std::vector<Index> varying;
  const auto mark = [&](Index k) {
    varies[k] = 1;
    varying.push_back(k);
  };
  const auto stay_few = [&](const auto& view) {
    for (const Indices part : {sample, rows}) {
      for (const Index row : part) {
        view.for_each_stored(row, [&](Index k, double value) {
          if (varies[k] == 0 && value != first[k]) mark(k);
        });
        if constexpr (!std::remove_cvref_t<decltype(view)>::kDense) {
          std::erase_if(filled, [&](Index k) {
            if (varies[k] == 0 && view.at(row, k) == 0) mark(k);
            return varies[k] != 0;
          });
        }
        if (std::ssize(varying) > most) return false;
      }
    }
    return true;
  };
  if (!matrix.with_view(stay_few) || varying.empty()) return std::nullopt;
  std::ranges::sort(varying);
  return varying;
}

Shifts sparsest_shifts(const Matrix& matrix, Indices sample) {
  const auto count = static_cast<double>(sample.size());
  Shifts shifts;
  if (matrix.columns > kWidestSurveyed) {
    for (const Index row : sample)
      shifts.nonzeros += static_cast<double>(matrix.count_nonzeros(row)) / count;
    return shifts;
  }
  struct Column {
    double candidate = 0;  // among the nonzeros, by Boyer and Moore's majority vote
    std::int32_t lead = 0;
    std::int16_t nonzeros = 0;
    std::int16_t equal = 0;
  };
  std::vector<Column> columns(matrix.columns);
  for (const Index row : sample) {
    matrix.for_each_nonzero(row, [&](Index k, double value) {
      Column& column = columns[k];
      column.candidate = column.lead == 0 ? value : column.candidate;
      column.lead += value == column.candidate ? 1 : -1;
      ++column.nonzeros;
    });
  }
  for (const Index row : sample) {
    matrix.for_each_nonzero(row, [&](Index k, double value) {
      if (value == columns[k].candidate) ++columns[k].equal;
    });
  }
  std::vector<double> mean;
  for (Index k = 0; k < matrix.columns; ++k) {
    const Column& column = columns[k];
    const bool shared = 2 * column.equal > count;
    if (!shared && column.nonzeros < kHardlyEverZero * count) {
      shifts.nonzeros += column.nonzeros / count;
      continue;
    }
    if (!shared && mean.empty()) mean = robust_mean(matrix, sample);
    shifts.columns.push_back(k);
    shifts.amounts.push_back(shared ? column.candidate : mean[k]);
    shifts.nonzeros += shared ? 1 - column.equal / count : 1;
  }
  return shifts;
}

}  // namespace svmcore
