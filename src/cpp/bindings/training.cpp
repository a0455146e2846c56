#include "bindings/training.hpp"

#include "training/local_backend.hpp"
#include "training/subproblems.hpp"

namespace svmcore::bindings {
namespace {

// A KernelStore, and the Python objects that it reads.
struct Store {
  py::tuple tables;
  std::unique_ptr<KernelStore> store;
};

Store make_store(py::tuple tables, const py::tuple& program, const Array<Index>& rows,
                 const Array<Index>& class_starts, Index cache_bytes, const std::string& strategy,
                 Index threads, const Array<Index>& copies) {
  Inputs inputs = inputs_of(tables);
  Expression expression = expression_of(program);
  for (const Measure& measure : expression.measures) {
    const Matrix& matrix = inputs.at(measure.input).matrix;
    require(measure.kind != Measure::Kind::lookup || matrix.rows == matrix.columns,
            "a precomputed kernel matrix must be square");
  }
  std::vector<Index> used = rows_of(rows, inputs[0].matrix.rows);
  std::vector<Index> starts = class_starts_of(class_starts, std::ssize(used));
  const auto chosen = enum_named<Strategy>(strategy, {"auto", "streamed", "nearby", "cached"});
  auto store = without_gil(threads, [&](Team& team) {
    return std::make_unique<KernelStore>(std::move(inputs), std::move(expression), std::move(used),
                                         std::move(starts), cache_bytes, chosen, team,
                                         vector_of(copies));
  });
  return {std::move(tables), std::move(store)};
}

Formulation formulation_of(const py::object& options) {
  return {
      .task = enum_named<Task>(options.attr("task").attr("name").cast<std::string>(), kTaskNames),
      .cost = options.attr("C").cast<double>(),
      .nu = options.attr("nu").cast<double>(),
      .epsilon = options.attr("epsilon").cast<double>(),
      .squared_loss = options.attr("squared_loss").cast<bool>()};
}

SolverOptions options_of(const py::object& options) {
  return {.tol = options.attr("tol").cast<double>(),
          .max_iter = options.attr("max_iter").cast<Index>(),
          .deadline = options.attr("max_time").cast<double>(),
          .shrinking = options.attr("shrinking").cast<bool>(),
          .audit = options.attr("audit").cast<bool>(),
          .tiles = options.attr("few_vectors").cast<bool>() ? kSmallTiles : TileLimits{}};
}

Coefficients coefficients_of(const py::object& start) {
  if (start.is_none()) return {};
  const py::object sums = start.attr("kernel_sums");
  return {vector_of(start.attr("support").cast<Array<Index>>()),
          vector_of(start.attr("values").cast<Array<double>>()),
          sums.is_none() ? std::vector<double>{} : vector_of(sums.cast<Array<double>>())};
}

DualSolution solve_store(Store& self, const py::object& request, const py::object& callback,
                         Index threads) {
  if (request.attr("keep_kernel_sums").cast<bool>()) self.store->expect_more_solves();
  const py::object scheme = request.attr("scheme");
  const auto functions = scheme.attr("functions").cast<Index>();
  self.store->expect_whole_problems(scheme.attr("slots").cast<Index>() == functions ? functions
                                                                                    : 1);
  LocalBackend backend(*self.store);
  return solve_on(backend, request, callback, threads);
}

std::pair<Index, Index> work_of(const Store& self) {
  const WorkCounts& counts = self.store->data().counts;
  return {counts.computed.load(), counts.reused.load()};
}

}  // namespace

DualSolution solve_on(Backend& backend, const py::object& request, const py::object& callback,
                      Index threads) {
  const py::object options = request.attr("options");
  const auto targets = request.attr("targets").cast<Array<double>>();
  const auto weights = request.attr("weights").cast<Array<double>>();
  const TrainingRequest asked{
      .formulation = formulation_of(options),
      .scheme = scheme_of(request.attr("scheme")),
      .targets = span_of(targets),
      .weights = span_of(weights),
      .quantiles = vector_of(request.attr("quantiles").cast<Array<double>>()),
      .options = options_of(options),
      .precision = enum_named<PrecisionChoice>(options.attr("precision").cast<std::string>(),
                                               {"auto", "float32", "float64"}),
      .start = coefficients_of(request.attr("start")),
      .keep_kernel_sums = request.attr("keep_kernel_sums").cast<bool>(),
      .functions = vector_of(request.attr("functions").cast<Array<Index>>())};
  Monitor monitor(observer_of(callback));
  const auto work = [&](Team& team) { return train(backend, asked, monitor, team); };
  Solution solution = without_gil(threads, work, &monitor);

  Coefficients& found = solution.coefficients;
  const Index slots = asked.scheme.slots();
  const Index count = std::ssize(found.support);
  py::object sums = py::none();
  if (asked.keep_kernel_sums)
    sums = to_numpy(std::move(found.kernel_sums), {slots, backend.size()});
  return {.support = to_numpy(std::move(found.support)),
          .values = to_numpy(std::move(found.values), {slots, count}),
          .kernel_sums = std::move(sums),
          .intercepts = to_numpy(std::move(solution.intercepts)),
          .boxes = to_numpy(std::move(solution.boxes)),
          .reports = ReportTable(solution.reports)};
}

void bind_training(py::module_& module) {
  py::class_<DualSolution>(module, "DualSolution")
      .def_readonly("support", &DualSolution::support)
      .def_readonly("values", &DualSolution::values)
      .def_readonly("kernel_sums", &DualSolution::kernel_sums)
      .def_readonly("intercepts", &DualSolution::intercepts)
      .def_readonly("boxes", &DualSolution::boxes)
      .def_readonly("reports", &DualSolution::reports);
  py::class_<Store>(module, "KernelStore")
      .def(py::init(&make_store))
      .def("solve", &solve_store)
      .def("work", &work_of)
      .def("method", [](const Store& self) { return self.store->method(); })
      .def("cache_bytes", [](Store& self) { return self.store->cache_bytes_held(); });
}

}  // namespace svmcore::bindings
