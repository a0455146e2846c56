// The host's side of a fit on a GPU. python/svmcore/_engines/gpu/backend.py has the other.

#include "base/tuning.hpp"
#include "bindings/device_rows.hpp"
#include "bindings/seam_arrays.hpp"
#include "bindings/training.hpp"
#include "data/locality_tree.hpp"
#include "training/local_backend.hpp"

namespace svmcore::bindings {
namespace {

constexpr Index kWidestForTree = 128;  // WIDEST_BOX in python/svmcore/_device/source/products.cu

// The kernel on the members in this process.
struct DeviceKernel {
  py::tuple tables;
  std::vector<Index> class_starts;
  std::unique_ptr<TrainingRows> data;
  std::unique_ptr<KernelScales> scales;
  std::optional<LocalityTree> tree;
};

DeviceKernel make_kernel(const py::tuple& tables, const py::tuple& program,
                         const Array<Index>& rows, const Array<Index>& class_starts,
                         const Array<Index>& copies, Index threads) {
  Inputs inputs = inputs_of(tables);
  Expression expression = expression_of(program);
  std::vector<Index> used = rows_of(rows, inputs[0].matrix.rows);
  DeviceKernel kernel{tables, class_starts_of(class_starts, std::ssize(used))};
  without_gil(threads, [&](Team& team) {
    kernel.data = std::make_unique<TrainingRows>(std::move(inputs), std::move(expression),
                                                 std::move(used), vector_of(copies));
    kernel.scales = std::make_unique<KernelScales>(*kernel.data, team);
    const Matrix& matrix = kernel.data->inputs[0].matrix;
    if (matrix.columns == 0 || matrix.columns > kWidestForTree) return;
    Axes axes;
    axes.append(matrix, index_range(0, matrix.columns), std::vector(matrix.columns, 0.0), 1);
    kernel.tree.emplace(axes, kernel.data->rows, team);
  });
  return kernel;
}

class DeviceBackend final : public Backend {
 public:
  DeviceBackend(const DeviceKernel& kernel, py::handle with_rows, const DeviceHost& host,
                Index lanes)
      : kernel_(kernel), with_rows_(with_rows), host_(host), lanes_(lanes) {}

  const std::vector<Index>& class_starts() const override { return kernel_.class_starts; }
  bool suits_float32() const override {
    return kernel_.scales->suits_float32(kTuning.strategy.steepest_for_float32);
  }
  bool fits_float32() const override { return kernel_.scales->fits_float32(); }
  Index concurrent_problems(Index /*rows*/) const override { return lanes_; }

  void arrange(std::vector<Index>& members) const override {
    if (!kernel_.tree) return;
    const LocalityTree& tree = *kernel_.tree;
    std::ranges::sort(members, {}, [&](Index member) { return tree.rank(member); });
  }

  // Python calls back with the rows, so it frees them however the solve ends. And the thread keeps
  // one Python state throughout, in which CuPy finds its device and stream.
  Solved solve_from(SubproblemStart start, const SolverOptions& options, Monitor& monitor,
                    Team& team) override {
    const Problem& problem = start.problem;
    // A solution that was divided by its margin is on another scale, and all of it would change.
    if (problem.relative_to_margin) start.known_sums.clear();
    const auto negligible = [&](Precision precision) {
      return sums_options(problem, options.tol, precision).negligible;
    };
    Solved solved;
    // The team throws one error in all its threads, and pybind11 can raise it in Python only once.
    std::exception_ptr failure;
    const auto solve_rows = [&](py::handle python_rows) {
      const ReleasedGil released;
      try {
        const auto rows = device_rows(python_rows, start, host_, team);
        solved = solve(problem, std::move(start.values), *rows, options, monitor, team);
      } catch (...) {
        failure = std::current_exception();
      }
    };
    with_gil([&] {
      with_rows_(fields_of(start),
                 py::make_tuple(negligible(Precision::float32), negligible(Precision::float64)),
                 py::cpp_function(solve_rows));
    });
    if (failure) std::rethrow_exception(failure);
    return solved;
  }

 private:
  const DeviceKernel& kernel_;
  py::handle with_rows_;
  const DeviceHost& host_;
  Index lanes_;
};

// Each of the `lanes` problems that run side by side has a thread, which mostly waits.
DualSolution solve_on_device(const DeviceKernel& kernel, const py::object& with_rows,
                             const py::object& request, const py::object& callback, Index threads,
                             Index lanes, Index tile_size) {
  require(threads > 0 && lanes > 0, "a solve needs a thread and a lane");
  const DeviceHost host{*kernel.data, *kernel.scales, tile_size,
                        std::max<Index>(threads / lanes, 1)};
  DeviceBackend backend(kernel, with_rows, host, lanes);
  return solve_on(backend, request, callback, lanes);
}

}  // namespace

void bind_device(py::module_& module) {
  py::class_<DeviceKernel>(module, "DeviceKernel")
      .def(py::init(&make_kernel))
      .def("solve", &solve_on_device);
}

}  // namespace svmcore::bindings
