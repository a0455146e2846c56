#include "data/axes.hpp"

#include "simd/dispatch.hpp"

namespace svmcore {

void Axes::append(const Matrix& matrix, std::vector<Index> columns, std::vector<double> origin,
                  double scale) {
  size_ += std::ssize(columns);
  tables_.push_back({&matrix, std::move(columns), std::move(origin), scale});
}

template <class T>
void Axes::read(Index row, T* out) const {
  const simd::Routines<T>& routines = simd::routines<T>();
  for (const Table& table : tables_) {
    const Index count = std::ssize(table.columns);
    const double* origin = table.origin.data();
    const auto put = [&](Index axis, double value) {
      out[axis] = static_cast<T>((value - origin[axis]) * table.scale);
    };
    table.matrix->with_view([&]<class View>(const View& view) {
      if constexpr (!View::kDense) {
        for (Index axis = 0; axis < count; ++axis) put(axis, 0);
        Index axis = 0;
        view.for_each_stored(row, [&](Index column, double value) {
          if (count == table.matrix->columns) axis = column;
          while (axis < count && table.columns[axis] < column) ++axis;
          if (axis < count && table.columns[axis] == column) put(axis, value);
        });
      } else if (count < view.columns) {
        for (Index axis = 0; axis < count; ++axis) put(axis, view.at(row, table.columns[axis]));
      } else if constexpr (std::is_same_v<View, DenseView<double>>) {
        routines.centre_doubles(view.row(row), origin, table.scale, count, out);
      } else {
        routines.centre_floats(view.row(row), origin, table.scale, count, out);
      }
    });
    out += count;
  }
}

void Axes::read_axis(Index axis, Indices rows, double* out) const {
  auto table = tables_.begin();
  for (; axis >= std::ssize(table->columns); ++table) axis -= std::ssize(table->columns);
  const Index column = table->columns[axis];
  const double origin = table->origin[axis];
  const double scale = table->scale;
  table->matrix->with_view([&](const auto& view) {
    for (const Index row : rows) *out++ = (view.at(row, column) - origin) * scale;
  });
}

template void Axes::read(Index, float*) const;
template void Axes::read(Index, double*) const;

}  // namespace svmcore
