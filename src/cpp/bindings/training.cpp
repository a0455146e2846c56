#include "bindings/training.hpp"

#include "base/class_pairs.hpp"
#include "training/local_backend.hpp"
#include "training/pairwise.hpp"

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
                                         std::move(starts), cache_bytes, chosen, team, vector_of(copies));
  });
  return {std::move(tables), std::move(store)};
}

Formulation formulation_of(const py::object& settings) {
  return {.task = enum_named<Task>(settings.attr("task").cast<std::string>(),
                                   {"svc", "nu_svc", "svr", "nu_svr", "one_class"}),
          .cost = settings.attr("C").cast<double>(),
          .nu = settings.attr("nu").cast<double>(),
          .epsilon = settings.attr("epsilon").cast<double>(),
          .squared_loss = settings.attr("squared_loss").cast<bool>()};
}

SolverOptions options_of(const py::object& settings) {
  return {.tol = settings.attr("tol").cast<double>(),
          .max_iter = settings.attr("max_iter").cast<Index>(),
          .deadline = settings.attr("max_time").cast<double>(),
          .shrinking = settings.attr("shrinking").cast<bool>(),
          .audit = settings.attr("audit").cast<bool>()};
}

Coefficients coefficients_of(const py::object& start) {
  if (start.is_none()) return {};
  const py::object sums = start.attr("kernel_sums");
  return {vector_of(start.attr("support").cast<Array<Index>>()),
          vector_of(start.attr("values").cast<Array<double>>()),
          sums.is_none() ? std::vector<double>{} : vector_of(sums.cast<Array<double>>())};
}

py::dict solve_store(Store& self, const py::object& settings, const Array<double>& targets,
                     const Array<double>& weights, const py::object& start, bool keep_kernel_sums,
                     const py::object& callback, Index threads) {
  if (keep_kernel_sums) self.store->expect_more_solves();
  const WorkCounts& counts = self.store->data().counts;
  const Index computed_before = counts.computed;
  const Index reused_before = counts.reused;
  LocalBackend backend(*self.store);
  py::dict result =
      solve_on(backend, settings, targets, weights, start, keep_kernel_sums, callback, threads);
  result["computed"] = counts.computed - computed_before;
  result["reused"] = counts.reused - reused_before;
  return result;
}

}  // namespace

py::dict solve_on(Backend& backend, const py::object& settings, const Array<double>& targets,
                  const Array<double>& weights, const py::object& start, bool keep_kernel_sums,
                  const py::object& callback, Index threads) {
  const TrainingRequest request{
      .formulation = formulation_of(settings),
      .targets = span_of(targets),
      .weights = span_of(weights),
      .options = options_of(settings),
      .precision = enum_named<PrecisionChoice>(settings.attr("precision").cast<std::string>(),
                                               {"auto", "float32", "float64"}),
      .start = coefficients_of(start),
      .keep_kernel_sums = keep_kernel_sums,
      .pairs = vector_of(settings.attr("pairs").cast<Array<Index>>())};
  Monitor monitor(observer_of(callback));
  double serial_seconds = 0;
  const auto work = [&](Team& team) {
    Solution solved = train(backend, request, monitor, team);
    serial_seconds = monitor.seconds() - team.shareable_seconds();
    return solved;
  };
  Solution solution = without_gil(threads, work, &monitor);

  const Index slots = ClassPairs{std::ssize(backend.class_starts()) - 1}.slots();
  Coefficients& found = solution.coefficients;
  py::dict result;
  result["values"] = to_numpy(std::move(found.values), {slots, std::ssize(found.support)});
  result["support"] = to_numpy(std::move(found.support));
  result["kernel_sums"] = py::none();
  if (keep_kernel_sums) {
    result["kernel_sums"] = to_numpy(std::move(found.kernel_sums), {slots, backend.size()});
  }
  result["intercepts"] = to_numpy(std::move(solution.intercepts));
  result["boxes"] = to_numpy(std::move(solution.boxes));
  result["reports"] = reports_to_python(solution.reports);
  result["serial_seconds"] = serial_seconds;
  return result;
}

void bind_training(py::module_& module) {
  py::class_<Store>(module, "KernelStore")
      .def(py::init(&make_store))
      .def("solve", &solve_store)
      .def("cache_bytes", [](Store& self) { return self.store->cache_bytes_held(); });
}

}  // namespace svmcore::bindings
