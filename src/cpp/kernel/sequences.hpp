#pragma once

#include <string_view>

#include "base/types.hpp"

namespace svmcore {

using Text = std::u32string_view;

// Strings of Unicode code points, laid end to end.
struct Sequences {
  Text letters;
  Indices starts;

  Index size() const { return std::ssize(starts) - 1; }
  Text operator[](Index row) const {
    return letters.substr(starts[row], starts[row + 1] - starts[row]);
  }
};

// Explicit features of strings, as compressed sparse rows. A string kernel is their dot product.
struct FeatureTable {
  std::vector<double> values;
  std::vector<Index> indices;
  std::vector<Index> starts{0};
  Index columns = 0;

  void add(Index column, double value) {
    indices.push_back(column);
    values.push_back(value);
  }
  void end_row() { starts.push_back(std::ssize(values)); }
};

}  // namespace svmcore
