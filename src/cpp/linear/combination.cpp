#include "linear/combination.hpp"

#include <utility>

#include "base/rounding.hpp"

namespace svmcore::linear {

std::vector<double> combine_vectors(const Matrix& vectors, const Scheme& scheme,
                                    Indices class_starts, Doubles coefficients, Doubles origin,
                                    Team& team) {
  std::vector<double> combined;
  combined.reserve(scheme.functions() * vectors.columns);
  std::vector<CompensatedSum> sums(vectors.columns);
  for (Index function = 0; function < scheme.functions(); ++function) {
    CompensatedSum total;
    for (const Part& part : scheme.parts_of(function)) {
      const Range own = part.members(class_starts);
      for (Index row = own.begin; row < own.end; ++row) {
        if (row % 256 == 0) team.checkpoint();
        const double factor = coefficients[part.slot * vectors.rows + row];
        if (factor == 0) continue;
        total.add(factor);
        vectors.for_each_nonzero(row, [&](Index j, double x) { sums[j].add_product(x, factor); });
      }
    }
    team.checkpoint();
    for (Index j = 0; j < vectors.columns; ++j) {
      if (origin[j] != 0) sums[j].add(total.value() * -origin[j]);
      combined.push_back(std::exchange(sums[j], {}).value().high);
    }
  }
  return combined;
}

}  // namespace svmcore::linear
