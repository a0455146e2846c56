// The arrays of a tree have the names that they have in python/svmcore/_model/cells.py.

#include "bindings/convert.hpp"
#include "data/cell_tree.hpp"

namespace svmcore::bindings {
namespace {

struct Router {
  CellTree tree;
  Index columns;
};

Router make_router(const py::object& tree, Index width) {
  const auto starts = tree.attr("starts").cast<Array<Index>>();
  const auto columns = tree.attr("columns").cast<Array<Index>>();
  const auto directions = tree.attr("directions").cast<Array<double>>();
  const auto thresholds = tree.attr("thresholds").cast<Array<double>>();
  const auto tie_keys = tree.attr("tie_keys").cast<Array<std::uint64_t>>();
  const auto sides = tree.attr("sides").cast<Array<Index>>();
  const Index count = thresholds.size();
  require(starts.size() == count + 1 && tie_keys.size() == count && sides.size() == 2 * count &&
              directions.size() == columns.size(),
          "the arrays of the cuts do not match each other");
  Router router{{.by_angle = tree.attr("by_angle").cast<bool>()}, width};
  if (const py::object features = tree.attr("features"); !features.is_none()) {
    for (const py::handle column : features) router.tree.features.push_back(column.cast<Index>());
  }
  for (Index k = 0; k < count; ++k) {
    const Index begin = starts.data()[k];
    const Index end = starts.data()[k + 1];
    require(0 <= begin && begin <= end && end <= columns.size(), "a cut has no valid direction");
    router.tree.cuts.push_back({.columns = {columns.data() + begin, columns.data() + end},
                                .direction = {directions.data() + begin, directions.data() + end},
                                .threshold = thresholds.data()[k],
                                .tie_key = tie_keys.data()[k],
                                .left = sides.data()[2 * k],
                                .right = sides.data()[2 * k + 1]});
  }
  router.tree.check(width);
  return router;
}

Array<Index> route(const Router& self, const py::object& table, Index threads) {
  const Matrix matrix = matrix_of(table);
  require(matrix.columns == self.columns, "the rows are not as wide as the cells");
  return to_numpy(without_gil(threads, [&](Team& team) { return self.tree.route(matrix, team); }));
}

py::tuple spread(const Router& self, const py::object& table, const Array<double>& reaches) {
  const Matrix matrix = matrix_of(table);
  require(matrix.columns == self.columns, "the rows are not as wide as the cells");
  std::vector<Index> rows;
  std::vector<Index> cells;
  std::vector<double> distances;
  without_gil(1, [&](Team&) {
    for (const Visit& visit : self.tree.spread(matrix, span_of(reaches))) {
      rows.push_back(visit.row);
      cells.push_back(visit.cell);
      distances.push_back(visit.distance);
    }
  });
  return py::make_tuple(to_numpy(std::move(rows)), to_numpy(std::move(cells)),
                        to_numpy(std::move(distances)));
}

Array<std::uint64_t> fingerprints_of(const py::object& table, const Array<Index>& features) {
  const Matrix matrix = matrix_of(table);
  return to_numpy(without_gil(1, [&](Team&) { return fingerprints(matrix, span_of(features)); }));
}

py::dict arrays_of(const CellTree& tree) {
  using py::literals::operator""_a;
  std::vector<Index> starts{0};
  std::vector<Index> columns;
  std::vector<double> directions;
  std::vector<double> thresholds;
  std::vector<std::uint64_t> tie_keys;
  std::vector<Index> sides;
  for (const Cut& cut : tree.cuts) {
    columns.insert(columns.end(), cut.columns.begin(), cut.columns.end());
    directions.insert(directions.end(), cut.direction.begin(), cut.direction.end());
    starts.push_back(std::ssize(columns));
    thresholds.push_back(cut.threshold);
    tie_keys.push_back(cut.tie_key);
    sides.insert(sides.end(), {cut.left, cut.right});
  }
  return py::dict("starts"_a = to_numpy(starts), "columns"_a = to_numpy(columns),
                  "directions"_a = to_numpy(directions), "thresholds"_a = to_numpy(thresholds),
                  "tie_keys"_a = to_numpy(tie_keys),
                  "sides"_a = to_numpy(sides, {std::ssize(tree.cuts), 2}));
}

py::tuple divide(const py::object& table, const Array<Index>& rows, Index cell_size,
                 const Array<Index>& features, bool by_angle, const Array<double>& scales,
                 const Array<double>& distances, double seconds, Index threads) {
  const Matrix matrix = matrix_of(table);
  const auto exists = [&](Index row) { return 0 <= row && row < matrix.rows; };
  require(std::ranges::all_of(span_of(rows), exists), "a row is out of range");
  const DivisionRequest request{.cell_size = cell_size,
                                .features = span_of(features),
                                .by_angle = by_angle,
                                .scales = span_of(scales),
                                .seconds = seconds,
                                .distances = span_of(distances)};
  Division division = without_gil(
      threads, [&](Team& team) { return divide_into_cells(matrix, span_of(rows), request, team); });
  py::list cells;
  for (CellRows& cell : division.cells) {
    cells.append(py::make_tuple(to_numpy(std::move(cell.own)), to_numpy(std::move(cell.guests))));
  }
  return py::make_tuple(arrays_of(division.tree), cells, to_numpy(std::move(division.reaches)),
                        division.out_of_time);
}

}  // namespace

void bind_cells(py::module_& module) {
  py::class_<Router>(module, "Router")
      .def(py::init(&make_router))
      .def("route", &route)
      .def("spread", &spread);
  module.def("fingerprints", &fingerprints_of);
  module.def("divide_into_cells", &divide);
}

}  // namespace svmcore::bindings
