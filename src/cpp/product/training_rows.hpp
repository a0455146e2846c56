#pragma once

#include "kernel/gram.hpp"
#include "product/product.hpp"

namespace svmcore {

// What every Product reads: the data, which of its rows take part, and the kernel on them.
struct TrainingRows {
  TrainingRows(Inputs tables, Expression expression, std::vector<Index> used_rows)
      : inputs(std::move(tables)),
        rows(std::move(used_rows)),
        plan(std::move(expression), inputs, rows) {
    plan.check_compatible(inputs);
  }

  template <class T>
  Points<T> points(Indices members, Team& team) const {
    return Gram<T>(plan).points(inputs, take(rows, members), team);
  }
  template <class T>
  Panels<T> panels(Indices members, Team& team) const {
    return Gram<T>(plan).panels(inputs, take(rows, members), team);
  }

  template <class T>
  void compute_tile(Indices members, Tile& tile, Team& team) const {
    const Panels<T> packed = panels<T>(members, team);
    T* values = tile.reshape<T>(packed.size());
    Gram<T>(plan).fill(packed.points, packed, values, tile.stride, team);
    counts.computed += tile.size * tile.size;
  }

  Inputs inputs;
  std::vector<Index> rows;  // member m is row rows[m] of the inputs
  KernelPlan plan;
  mutable WorkCounts counts;
};

// Products take their sources this many at a time, which bounds their scratch memory.
inline constexpr Index kSourceBatch = 512;

template <class Use>
void for_each_source_batch(Indices sources, Doubles coefficients, Use use) {
  for (Index first = 0; first < std::ssize(sources); first += kSourceBatch) {
    const Index count = std::min(kSourceBatch, std::ssize(sources) - first);
    use(sources.subspan(first, count), coefficients.subspan(first, count));
  }
}

}  // namespace svmcore
