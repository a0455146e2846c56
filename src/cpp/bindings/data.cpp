#include "bindings/convert.hpp"
#include "data/distinct_rows.hpp"
#include "data/statistics.hpp"

namespace svmcore::bindings {

void bind_data(py::module_& module) {
  module.def("first_non_finite_row", [](const py::object& table, Index threads) {
    const Matrix matrix = matrix_of(table);
    return without_gil(threads, [&](Team& team) { return first_non_finite_row(matrix, team); });
  });

  module.def("entry_variance", [](const py::object& table, const Array<Index>& rows,
                                  const Array<double>& weights, Index threads) {
    const Matrix matrix = matrix_of(table);
    const std::vector<Index> picked = rows_of(rows, matrix.rows);
    require(weights.size() == rows.size(), "there must be one weight for each row");
    return without_gil(threads, [&](Team& team) {
      return entry_variance(matrix, picked, span_of(weights), team);
    });
  });

  module.def("distinct_rows", [](const py::object& table, const Array<double>& targets,
                                 const Array<double>& weights, bool by_target,
                                 const Array<Index>& columns, Index threads) {
    const Matrix matrix = matrix_of(table);
    const Indices features = span_of(columns);
    require(targets.size() == matrix.rows && weights.size() == matrix.rows,
            "there must be one target and one weight for each row");
    require(features.empty() || (std::ranges::is_sorted(features) && features.front() >= 0 &&
                                 features.back() < matrix.columns),
            "the features must be columns, in rising order");
    DistinctRows distinct = without_gil(threads, [&](Team& team) {
      return find_distinct_rows(matrix, span_of(targets), span_of(weights), by_target, team,
                                features);
    });
    return py::make_tuple(to_numpy(std::move(distinct.rows)),
                          to_numpy(std::move(distinct.position)));
  });
}

}  // namespace svmcore::bindings
