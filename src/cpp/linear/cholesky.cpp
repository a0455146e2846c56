#include "linear/cholesky.hpp"

#include <cmath>

namespace svmcore::linear {
namespace {

constexpr Index kBlock = 32;
constexpr double kLeastPivot = 1e-14;

}  // namespace

Cholesky::Cholesky(Vector matrix, Index size, TimedTeam& team)
    : size_(size), factor_(std::move(matrix)) {
  for (Index first = 0; first < size; first += kBlock) {
    const Index end = std::min(size, first + kBlock);
    for (Index row = first; row < end; ++row) {
      reduce_row(row, {first, row});
      double* line = &factor_[row * size];
      const double pivot = line[row] - dot(line, line, row);
      const double least = line[row] > 0 ? kLeastPivot * line[row] : 1;
      line[row] = std::sqrt(std::max(std::abs(pivot), least));
    }
    const auto cycles = static_cast<double>(kBlock * (first + 60)) / 2;
    team.split(size - end, cycles, 1, [&](Index begin, Index stop) {
      for (Index row = end + begin; row < end + stop; ++row) reduce_row(row, {first, end});
    });
  }
}

void Cholesky::reduce_row(Index row, Range columns) {
  const auto product = simd::routines<double>().dot;
  double* line = &factor_[row * size_];
  for (Index column = columns.begin; column < columns.end; ++column) {
    const double* above = &factor_[column * size_];
    line[column] = (line[column] - product(line, above, column)) / above[column];
  }
}

void Cholesky::solve(Vector& vector) const {
  for (Index row = 0; row < size_; ++row) {
    const double* line = &factor_[row * size_];
    vector[row] = (vector[row] - dot(line, vector.data(), row)) / line[row];
  }
  for (Index row = size_ - 1; row >= 0; --row) {
    const Doubles line = Doubles(factor_).subspan(row * size_, row + 1);
    vector[row] /= line[row];
    add_scaled(line.first(row), -vector[row], vector);
  }
}

}  // namespace svmcore::linear
