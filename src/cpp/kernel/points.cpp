#include "kernel/points.hpp"

#include <bit>
#include <cmath>
#include <utility>

#include "base/shared_loops.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

template <class T>
Buffer<T> padded_zeros(Index count) {
  return Buffer<T>(round_up(count, simd::kPadding), T{0});
}

// out = row - centre, from a table of any form. Returns the squared norm of `out`.
template <class T>
double centre_row(const Matrix& matrix, Index row, const double* centre, T* out) {
  const simd::Routines<T>& routines = simd::routines<T>();
  if (const auto* doubles = std::get_if<DenseView<double>>(&matrix.view)) {
    return routines.centre_doubles(doubles->row(row), centre, 1, matrix.columns, out);
  }
  if (const auto* floats = std::get_if<DenseView<float>>(&matrix.view)) {
    return routines.centre_floats(floats->row(row), centre, 1, matrix.columns, out);
  }
  std::vector<double> expanded(matrix.columns);
  matrix.for_each_nonzero(row, [&](Index column, double value) { expanded[column] = value; });
  return routines.centre_doubles(expanded.data(), centre, 1, matrix.columns, out);
}

template <class T>
void encode_dense(const Frame& frame, const Matrix& matrix, Indices rows, Encoded<T>& encoded,
                  Team& team) {
  const Index width = frame.width;
  const bool narrows = width < frame.columns;
  encoded.values = Buffer<T>(std::ssize(rows) * width);
  const auto cycles = kFetchCycles + static_cast<double>(frame.columns);
  team.split(std::ssize(rows), cycles, 1, [&](Index begin, Index end) {
    std::vector<T> whole(narrows ? frame.columns : 0);
    for (Index k = begin; k < end; ++k) {
      matrix.prefetch_ahead(rows, k);
      T* out = encoded.values.data() + k * width;
      double self = centre_row(matrix, rows[k], frame.centre.data(), narrows ? whole.data() : out);
      for (Index at = 0; narrows && at < width; ++at)
        out[at] = std::exchange(whole[frame.varying[at]], T{0});
      if (frame.term() != simd::Term::product) {
        self = std::accumulate(out, out + width, 0.0);
        for (const T rest : whole) self += std::abs(rest);
      }
      encoded.self[k] = static_cast<T>(self);
    }
  });
}

Index encoded_column(const Frame& frame, Index column, double value) {
  if (frame.renumbered) {
    const auto found = std::ranges::lower_bound(frame.vocabulary, column);
    const bool known = found != frame.vocabulary.end() && *found == column;
    column = known ? found - frame.vocabulary.begin() : std::ssize(frame.vocabulary);
  }
  return frame.splits_signs() ? 2 * column + (value < 0 ? 1 : 0) : column;
}

// Through a mask, since a branch on each entry would be unpredictable.
template <class Entry, class Visit>
void for_each_nonzero_of(Entry entry, Index width, Visit visit) {
  for (Index first = 0; first < width; first += 64) {
    std::uint64_t mask = 0;
    for (Index k = std::min<Index>(64, width - first) - 1; k >= 0; --k)
      mask = 2 * mask + (entry(first + k) != 0 ? 1 : 0);
    for (; mask != 0; mask &= mask - 1) {
      const Index column = first + std::countr_zero(mask);
      visit(column, entry(column));
    }
  }
}

// The entries of a row less the frame's centre, from left to right.
template <class View, class Visit>
void for_each_entry(const Frame& frame, const View& view, Index row, Visit visit) {
  const double* centre = frame.centre.data();
  if constexpr (View::kDense) {
    const auto* values = view.row(row);
    if (frame.shifted.empty())
      return for_each_nonzero_of([=](Index k) -> double { return values[k]; }, view.columns, visit);
    for_each_nonzero_of([=](Index k) { return values[k] - centre[k]; }, view.columns, visit);
  } else {
    if (frame.shifted.empty()) return view.for_each_stored(row, visit);
    auto next = frame.shifted.begin();
    const auto visit_those_before = [&](Index column) {
      for (; next != frame.shifted.end() && *next < column; ++next) {
        if (centre[*next] != 0) visit(*next, -centre[*next]);
      }
    };
    view.for_each_stored(row, [&](Index column, double value) {
      visit_those_before(column);
      if (next != frame.shifted.end() && *next == column) ++next;
      if (value != centre[column]) visit(column, value - centre[column]);
    });
    visit_those_before(frame.columns);
  }
}

template <class View>
Index count_entries(const Frame& frame, const View& view, Index row) {
  if (frame.shifted.empty()) return view.count_entries(row);
  Index count = 0;
  if constexpr (View::kDense) {
    for (Index k = 0; k < view.columns; ++k) count += view.at(row, k) != frame.centre[k] ? 1 : 0;
  } else {
    for_each_entry(frame, view, row, [&](Index, double) { ++count; });
  }
  return count;
}

template <class T, class View>
void encode_sparse_view(const Frame& frame, const View& view, double row_cycles, Indices rows,
                        Encoded<T>& encoded, Team& team) {
  constexpr Index kAhead = 8;
  const Index count = std::ssize(rows);
  std::vector<Index>& starts = encoded.starts;
  starts.assign(count + 1, 0);
  team.split(count, View::kDense ? row_cycles : kGatherCycles, 1, [&](Index begin, Index end) {
    for (Index k = begin; k < end; ++k) {
      if (View::kDense && k + kAhead < end) view.prefetch(rows[k + kAhead]);
      starts[k + 1] = count_entries(frame, view, rows[k]);
    }
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  encoded.values = Buffer<T>(starts.back());
  encoded.columns = Buffer<std::uint32_t>(starts.back());
  const bool plain = !frame.renumbered && !frame.splits_signs();
  team.split(count, row_cycles, 1, [&](Index begin, Index end) {
    for (Index k = begin; k < end; ++k) {
      if (k + kAhead < end) view.prefetch(rows[k + kAhead]);
      T* values = encoded.values.data() + starts[k];
      std::uint32_t* columns = encoded.columns.data() + starts[k];
      const Index room = starts[k + 1] - starts[k];
      Index at = 0;
      double self = 0;
      const auto put = [&](Index column, double value) {
        if (at == room) return;
        if (!plain) {
          column = encoded_column(frame, column, value);
          if (frame.splits_signs()) value = std::abs(value);
        }
        columns[at] = static_cast<std::uint32_t>(column);
        values[at++] = static_cast<T>(value);
      };
      for_each_entry(frame, view, rows[k], put);
      for (const double entry : std::span(values, at))
        self += frame.term() == simd::Term::product ? entry * entry : entry;
      require(at == room, "X changed while it was being read");
      encoded.self[k] = static_cast<T>(self);
    }
  });
}

template <class T>
void encode_sparse(const Frame& frame, const Matrix& matrix, Indices rows, Encoded<T>& encoded,
                   Team& team) {
  matrix.with_view([&](const auto& view) {
    encode_sparse_view(frame, view, kFetchCycles + 3 * matrix.stored_per_row(), rows, encoded,
                       team);
  });
}

// Calls visit(k, k(x, x), the scales of the normalize nodes) for each point.
template <class T, class Visit>
void for_each_diagonal(const KernelPlan& plan, const Points<T>& points, Visit visit) {
  std::vector<double> self(points.measures.size());
  std::vector<double> scales(plan.normalizations());
  std::vector<double> stack(plan.stack_depth());
  for (Index k = 0; k < points.size(); ++k) {
    for (Index m = 0; m < std::ssize(self); ++m) self[m] = points.measures[m].self[k];
    visit(k, plan.expression().diagonal(self.data(), scales.data(), stack.data()), scales);
  }
}

// Gram tells a row of zeros by its s(x, x), so that of any other must not underflow to zero.
void keep_above_zero(const Matrix& matrix, Indices rows, float* self) {
  for (Index k = 0; k < std::ssize(rows); ++k) {
    if (self[k] == 0 && matrix.count_nonzeros(rows[k]) > 0) {
      self[k] = std::numeric_limits<float>::min();
    }
  }
}

// The sum of term(x, z) over the columns of two rows, where term(0, 0) is 0.
template <class Term>
double sum_over(const RowPair& pair, Term term) {
  double sum = 0;
  const auto* dense_left = std::get_if<DenseView<double>>(&pair.left->view);
  const auto* dense_right = std::get_if<DenseView<double>>(&pair.right->view);
  if (dense_left != nullptr && dense_right != nullptr) {
    for (Index k = 0; k < dense_left->columns; ++k) {
      sum += term(dense_left->at(pair.left_row, k), dense_right->at(pair.right_row, k));
    }
    return sum;
  }
  // Merges the left row with the right one's stored `values`, whose columns `column_of` gives.
  const auto merge = [&](const auto* values, Index count, auto column_of) {
    Index next = 0;
    const auto add_those_before = [&](Index column) {
      for (; next < count && column_of(next) < column; ++next) {
        if (values[next] != 0) sum += term(0, values[next]);
      }
    };
    pair.left->for_each_nonzero(pair.left_row, [&](Index column, double x) {
      add_those_before(column);
      const bool shared = next < count && column_of(next) == column;
      sum += term(x, shared ? values[next++] : 0);
    });
    add_those_before(pair.right->columns);
  };
  pair.right->with_view([&]<class View>(const View& view) {
    if constexpr (View::kDense) {
      merge(view.row(pair.right_row), view.columns, [](Index entry) { return entry; });
    } else {
      const Index first = view.starts[pair.right_row];
      merge(view.values + first, view.count_entries(pair.right_row),
            [&](Index entry) { return view.indices[first + entry]; });
    }
  });
  return sum;
}

}  // namespace

template <class T>
Points<T> gather(const KernelPlan& plan, const Inputs& inputs, std::vector<Index> rows,
                 Team& team) {
  Points<T> points{.inputs = &inputs};
  points.rows.swap(rows);
  for (const Frame& frame : plan.frames()) {
    Encoded<T>& encoded = points.measures.emplace_back();
    encoded.self = padded_zeros<T>(points.size());
    if (frame.measure.external()) continue;
    const auto encode = frame.dense ? encode_dense<T> : encode_sparse<T>;
    const Matrix& matrix = inputs[frame.measure.input].matrix;
    encode(frame, matrix, points.rows, encoded, team);
    if constexpr (std::is_same_v<T, float>) {
      if (frame.has_tanimoto) keep_above_zero(matrix, points.rows, encoded.self.data());
    }
  }
  if (plan.normalizations() == 0) return points;
  for (Index s = 0; s < plan.normalizations(); ++s) {
    points.scales.push_back(padded_zeros<T>(points.size()));
  }
  for_each_diagonal(plan, points, [&](Index k, double, const std::vector<double>& scales) {
    for (Index s = 0; s < std::ssize(scales); ++s) points.scales[s][k] = static_cast<T>(scales[s]);
  });
  return points;
}

template <class T>
Points<T> subset(const KernelPlan& plan, const Points<T>& points, Indices chosen) {
  const Index count = std::ssize(chosen);
  const auto picked = [&](const Buffer<T>& by_point) {
    Buffer<T> some = padded_zeros<T>(count);
    for (Index k = 0; k < count; ++k) some[k] = by_point[chosen[k]];
    return some;
  };
  Points<T> some{.inputs = points.inputs, .rows = take(points.rows, chosen)};
  for (const Buffer<T>& scales : points.scales) some.scales.push_back(picked(scales));
  for (Index m = 0; m < std::ssize(plan.frames()); ++m) {
    const Frame& frame = plan.frames()[m];
    const Encoded<T>& from = points.measures[m];
    Encoded<T>& to = some.measures.emplace_back();
    to.self = picked(from.self);
    if (frame.measure.external()) continue;
    const auto start = [&](Index k) { return frame.dense ? k * frame.width : from.starts[k]; };
    std::vector<Index> starts(count + 1, 0);
    for (Index k = 0; k < count; ++k)
      starts[k + 1] = starts[k] + start(chosen[k] + 1) - start(chosen[k]);
    to.values = Buffer<T>(starts.back());
    if (!frame.dense) to.columns = Buffer<std::uint32_t>(starts.back());
    for (Index k = 0; k < count; ++k) {
      const Index length = starts[k + 1] - starts[k];
      std::copy_n(from.values.data() + start(chosen[k]), length, to.values.data() + starts[k]);
      if (frame.dense) continue;
      std::copy_n(from.columns.data() + start(chosen[k]), length, to.columns.data() + starts[k]);
    }
    if (!frame.dense) to.starts = std::move(starts);
  }
  return some;
}

std::vector<double> diagonal_of(const KernelPlan& plan, const Points<double>& points) {
  std::vector<double> diagonal(points.size());
  for_each_diagonal(plan, points, [&](Index k, double value, const auto&) { diagonal[k] = value; });
  return diagonal;
}

double RowPair::distance() const {
  if (kind == Measure::Kind::product) {
    return sum_over(*this, [](double x, double z) { return (x - z) * (x - z); });
  }
  if (kind == Measure::Kind::minimum) {
    return sum_over(*this, [](double x, double z) { return std::abs(x - z); });
  }
  return sum_over(*this,
                  [](double x, double z) { return x == z ? 0 : (x - z) * (x - z) / (x + z); });
}

double RowPair::tanimoto() const {
  const double shared = sum_over(*this, [this](double x, double z) {
    if (kind == Measure::Kind::product) return x * z;
    return kind == Measure::Kind::minimum || x == z ? std::min(x, z) : 2 * x * z / (x + z);
  });
  return shared / std::max(shared + distance(), kLeastUnion);
}

template Points<float> subset(const KernelPlan&, const Points<float>&, Indices);
template Points<double> subset(const KernelPlan&, const Points<double>&, Indices);
template Points<float> gather(const KernelPlan&, const Inputs&, std::vector<Index>, Team&);
template Points<double> gather(const KernelPlan&, const Inputs&, std::vector<Index>, Team&);

}  // namespace svmcore
