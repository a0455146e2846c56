#pragma once

#include "base/rounding.hpp"
#include "kernel/gram.hpp"
#include "product/product.hpp"

namespace svmcore {

// What every Product reads: the data, which of its rows take part, and the kernel on them.
struct TrainingRows {
  TrainingRows(Inputs tables, Expression expression, std::vector<Index> used_rows,
               std::vector<Index> equal_rows = {})
      : inputs(std::move(tables)),
        rows(std::move(used_rows)),
        plan(std::move(expression), inputs, rows),
        copies(std::move(equal_rows)) {
    plan.check_compatible(inputs);
    if (std::ranges::all_of(copies, [](Index count) { return count == 1; }))
      copies = std::vector<Index>();
    watch_callbacks();
  }

  // Takes tables in which these members have these rows. Members past the last one are new.
  void rebase(const Inputs& tables, Indices members, Indices their_rows) {
    plan.check_compatible(tables);
    require(tables.size() == inputs.size() && members.size() == their_rows.size(),
            "there must be the same tables, and one row for each member");
    for (Index k = 0; k < std::ssize(members); ++k) {
      if (members[k] == std::ssize(rows)) rows.emplace_back();
      rows.at(members[k]) = their_rows[k];
    }
    std::ranges::copy(tables, inputs.begin());  // in place: products refer to them
    watch_callbacks();
  }

  // A member that stands for several equal rows has its coefficient divided among them after the
  // fit. This is how far the parts may be from adding up to it, as a share of it.
  double uncertainty_of(Index member) const {
    const bool merged = member < std::ssize(copies) && copies[member] > 1;
    return merged ? rounding_of(6 * static_cast<double>(copies[member]) + 8) : 0;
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

  template <class T>
  void compute_block(Indices members, Indices others, Tile& block, Team& team) const {
    T* values = block.reshape<T>(std::ssize(members), std::ssize(others));
    Gram<T>(plan).fill(points<T>(members, team), panels<T>(others, team), values, block.stride,
                       team);
    counts.computed += std::ssize(members) * std::ssize(others);
  }

  Inputs inputs;
  std::vector<Index> rows;  // member m is row rows[m] of the inputs
  KernelPlan plan;
  std::vector<Index> copies;  // the equal rows of each member; empty if none were merged
  mutable WorkCounts counts;
  double largest_called_value = 0;  // a kernel function is only ever called on one thread

 private:
  void watch_callbacks() {
    for (Input& input : inputs) {
      if (!input.callback) continue;
      input.callback = [this, function = input.callback](Indices own, Indices other, double* out) {
        function(own, other, out);
        for (const double value : Doubles(out, own.size() * other.size())) {
          largest_called_value = std::max(largest_called_value, std::abs(value));
        }
      };
    }
  }
};

}  // namespace svmcore
