#include "bindings/convert.hpp"
#include "data/weight_table.hpp"
#include "predict/coupling.hpp"
#include "predict/predictor.hpp"
#include "predict/vote.hpp"

namespace svmcore::bindings {
namespace {

// A Predictor, and the Python objects that it reads.
struct BoundPredictor {
  py::tuple tables;
  std::unique_ptr<Predictor> predictor;
};

BoundPredictor make_predictor(py::tuple tables, const py::tuple& program, const Array<Index>& rows,
                              const py::object& scheme, const Array<Index>& class_starts,
                              const Array<double>& coefficients) {
  Inputs inputs = inputs_of(tables);
  Expression expression = expression_of(program);
  // A precomputed model has no vectors: its rows number the columns of each query.
  const bool lookup = expression.measures.at(0).kind == Measure::Kind::lookup;
  require(!lookup || expression.measures.size() == 1, "a precomputed kernel stands alone");
  const std::vector<Index> used =
      rows_of(rows, lookup ? inputs[0].matrix.columns : inputs[0].matrix.rows);
  const std::vector<Index> starts = class_starts_of(class_starts, std::ssize(used));
  auto predictor = std::make_unique<Predictor>(std::move(inputs), std::move(expression), used,
                                               scheme_of(scheme), starts, span_of(coefficients));
  return {std::move(tables), std::move(predictor)};
}

// With intercepts, only the labels that they give are sure.
Array<double> decide(const BoundPredictor& self, const py::tuple& tables,
                     const py::object& intercepts, Index threads) {
  const Inputs queries = inputs_of(tables);
  Array<double> values({queries[0].matrix.rows, self.predictor->functions()});
  double* out = values.mutable_data();
  if (intercepts.is_none()) {
    without_gil(threads, [&](Team& team) { self.predictor->decide(queries, out, team); });
  } else {
    const auto offsets = intercepts.cast<Array<double>>();
    without_gil(threads, [&](Team& team) {
      self.predictor->decide_labels(queries, span_of(offsets), out, team);
    });
  }
  return values;
}

py::tuple count_votes(const Array<double>& values, Index classes) {
  require(classes > 2 && values.ndim() == 2 && values.shape(1) == classes * (classes - 1) / 2,
          "voting needs one column for each pair of three or more classes");
  Array<double> votes({Index{values.shape(0)}, classes});
  Array<double> margins({Index{values.shape(0)}, classes});
  vote(values.data(), values.shape(0), classes, votes.mutable_data(), margins.mutable_data());
  return py::make_tuple(votes, margins);
}

Array<double> coupled(const Array<double>& log_odds, Index classes, double least) {
  require(classes > 1 && log_odds.ndim() == 2 && log_odds.shape(1) == classes * (classes - 1) / 2,
          "coupling needs one column for each pair of classes");
  const Index queries = log_odds.shape(0);
  Array<double> probabilities({queries, classes});
  double* out = probabilities.mutable_data();
  without_gil(1, [&](Team& team) { couple(log_odds.data(), queries, classes, least, out, team); });
  return probabilities;
}

// X @ coef.T for a dense X.
Array<double> linear_values(const py::tuple& tables, const Array<double>& coef, Index threads) {
  const Matrix matrix = inputs_of(tables).at(0).matrix;
  require(coef.ndim() == 2 && coef.shape(1) == matrix.columns, "X and w differ in their columns");
  const Index functions = coef.shape(0);
  Array<double> values({matrix.rows, functions});
  double* out = values.mutable_data();
  const double* w = coef.data();
  without_gil(threads, [&](Team& team) {
    const WeightTable table(functions, matrix.columns,
                            [&](Index k, Index j) { return w[k * matrix.columns + j]; });
    const double cycles = static_cast<double>(matrix.columns * (8 + functions)) / 8 + 10;
    team.split(matrix.rows, cycles, simd::kRowGroup, [&](Index begin, Index end) {
      matrix.with_view([&]<class View>(const View& view) {
        require(View::kDense, "X must be dense");
        if constexpr (View::kDense) table.multiply(view, {begin, end}, out + begin * functions);
      });
    });
  });
  return values;
}

// out[a][b] = k(row a of `left`, row b of `right`). A callable's function is in `left`.
Array<double> gram_matrix(const py::tuple& left, const py::tuple& right, const py::tuple& program,
                          Index threads) {
  constexpr Index kRowsAtOnce = 512;
  const Inputs packed = inputs_of(left);
  const Inputs streamed = inputs_of(right);
  Expression expression = expression_of(program);
  const Index rows = packed[0].matrix.rows;
  const Index columns = streamed[0].matrix.rows;
  Array<double> matrix({rows, columns});
  double* out = matrix.mutable_data();
  without_gil(threads, [&](Team& team) {
    const KernelPlan plan(std::move(expression), streamed, index_range(0, columns));
    require(!plan.uses(Measure::Kind::lookup), "a precomputed kernel cannot be evaluated");
    plan.check_compatible(packed);
    const Gram<double> gram(plan);
    const Points<double> points = gram.points(streamed, index_range(0, columns), team);
    for (Index first = 0; first < rows; first += kRowsAtOnce) {
      const Panels<double> panels =
          gram.panels(packed, index_range(first, std::min(rows, first + kRowsAtOnce)), team);
      std::vector<double*> out_rows(panels.size());
      for (Index r = 0; r < panels.size(); ++r) out_rows[r] = out + (first + r) * columns;
      gram.split(columns, panels.size(), team, [&](Index begin, Index end) {
        gram.scan(points, begin, end, panels, team,
                  [&](const Block<double>& block) { block.write_transposed(0, out_rows.data()); });
      });
    }
  });
  return matrix;
}

}  // namespace

void bind_prediction(py::module_& module) {
  py::class_<BoundPredictor>(module, "Predictor")
      .def(py::init(&make_predictor))
      .def("decide", &decide);
  module.def("vote", &count_votes);
  module.def("couple", &coupled);
  module.def("linear_values", &linear_values);
  module.def("gram_matrix", &gram_matrix);
}

}  // namespace svmcore::bindings
