#include "linear/combination.hpp"

#include <utility>

#include "base/class_pairs.hpp"
#include "base/rounding.hpp"

namespace svmcore::linear {

std::vector<double> combine_vectors(const Matrix& vectors, Indices class_starts,
                                    Doubles coefficients, Doubles origin, Team& team) {
  const ClassPairs layout{std::ssize(class_starts) - 1};
  std::vector<double> combined;
  combined.reserve(layout.count() * vectors.columns);
  std::vector<CompensatedSum> sums(vectors.columns);
  CompensatedSum total;
  const auto add_class = [&](Index own, Index slot) {
    for (Index row = class_starts[own]; row < class_starts[own + 1]; ++row) {
      if (row % 256 == 0) team.checkpoint();
      const double factor = coefficients[slot * vectors.rows + row];
      if (factor == 0) continue;
      total.add(factor);
      vectors.for_each_nonzero(row, [&](Index j, double x) { sums[j].add_product(x, factor); });
    }
  };
  const auto finish_pair = [&] {
    team.checkpoint();
    for (Index j = 0; j < vectors.columns; ++j) {
      if (origin[j] != 0) sums[j].add(total.value() * -origin[j]);
      combined.push_back(std::exchange(sums[j], {}).value().high);
    }
    total = {};
  };
  if (layout.classes == 1) {
    add_class(0, 0);
    finish_pair();
  }
  for (Index first = 0; first < layout.classes; ++first) {
    for (Index second = first + 1; second < layout.classes; ++second) {
      add_class(first, ClassPairs::slot(first, second));
      add_class(second, ClassPairs::slot(second, first));
      finish_pair();
    }
  }
  return combined;
}

}  // namespace svmcore::linear
