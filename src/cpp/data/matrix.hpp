#pragma once

#include <algorithm>
#include <variant>

#include "base/types.hpp"

namespace svmcore {

// GCC takes a function that only prefetches for one without effect, and drops calls to it.
inline void prefetch_line(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

template <class T>
struct DenseView {
  static constexpr bool kDense = true;
  const T* values;
  Index stride;  // between rows; the entries of a row are adjacent
  Index columns;

  const T* row(Index index) const { return values + index * stride; }
  double at(Index index, Index column) const { return row(index)[column]; }
  Index count_entries(Index index) const {
    return columns - std::count(row(index), row(index) + columns, T{0});
  }
  void prefetch(Index index) const {
    const Index ahead = std::min<Index>(columns, 512 / sizeof(T));
    for (Index k = 0; k < ahead; k += 64 / sizeof(T)) prefetch_line(row(index) + k);
    prefetch_line(row(index) + std::max<Index>(ahead - 1, 0));
  }
  template <class Visit>
  void for_each_stored(Index index, Visit visit) const {
    const T* entries = row(index);
    for (Index column = 0; column < columns; ++column) visit(column, double{entries[column]});
  }
};

// Compressed sparse rows whose column numbers rise strictly within each row.
template <class T, class I>
struct CsrView {
  static constexpr bool kDense = false;
  const T* values;
  const I* indices;
  const I* starts;

  Index count_entries(Index index) const { return starts[index + 1] - starts[index]; }
  double at(Index index, Index column) const {
    const I* end = indices + starts[index + 1];
    const I* found = std::lower_bound(indices + starts[index], end, column);
    return found != end && *found == column ? values[found - indices] : 0.0;
  }
  void prefetch(Index index) const {
    prefetch_line(values + starts[index]);
    prefetch_line(indices + starts[index]);
  }
  template <class Visit>
  void for_each_stored(Index index, Visit visit) const {
    for (Index at = starts[index]; at < starts[index + 1]; ++at) {
      visit(Index{indices[at]}, double{values[at]});
    }
  }
};

// The caller's data, read in place and never changed.
struct Matrix {
  Index rows = 0;
  Index columns = 0;
  std::variant<DenseView<float>, DenseView<double>, CsrView<float, std::int32_t>,
               CsrView<double, std::int32_t>, CsrView<float, Index>, CsrView<double, Index>>
      view;

  // Calls visit(the view), so that loops are compiled for each form. Keep loops inside it.
  template <class Visit>
  decltype(auto) with_view(Visit visit) const {
    return std::visit(visit, view);
  }

  // Calls visit(column, value) for the entries of a row that are not zero, from left to right.
  template <class Visit>
  void for_each_nonzero(Index row, Visit visit) const {
    with_view([&](const auto& entries) {
      entries.for_each_stored(row, [&](Index column, double value) {
        if (value != 0) visit(column, value);
      });
    });
  }

  Index count_nonzeros(Index row) const {
    Index count = 0;
    with_view([&](const auto& entries) {
      entries.for_each_stored(row, [&](Index, double value) { count += value != 0 ? 1 : 0; });
    });
    return count;
  }

  // Asks for the row that a loop over `picks` will reach a little after position `at`.
  void prefetch_ahead(Indices picks, Index at) const {
    constexpr Index kAhead = 8;
    if (at + kAhead >= std::ssize(picks)) return;
    with_view([&](const auto& entries) { entries.prefetch(picks[at + kAhead]); });
  }

  // Roughly the entries that reading one row touches.
  double stored_per_row() const {
    return with_view([&](const auto& entries) {
      if constexpr (std::remove_cvref_t<decltype(entries)>::kDense) {
        return static_cast<double>(columns);
      } else {
        return static_cast<double>(entries.starts[rows]) / static_cast<double>(rows + 1) + 1;
      }
    });
  }
};

// At most `most` of the rows, evenly spaced.
inline std::vector<Index> evenly_spaced(Indices rows, Index most) {
  const Index count = std::min(std::ssize(rows), most);
  std::vector<Index> sample(count);
  for (Index k = 0; k < count; ++k) sample[k] = rows[k * std::ssize(rows) / count];
  return sample;
}

}  // namespace svmcore
