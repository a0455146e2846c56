// Lets a Python object be the solver's Backend. python/svmcore/_engines/seam.py states what it must
// do.

#include "bindings/python_rows.hpp"
#include "bindings/seam_arrays.hpp"
#include "bindings/training.hpp"

namespace svmcore::bindings {
namespace {

// It is made and destroyed with the GIL held.
class PythonBackend final : public Backend {
 public:
  PythonBackend(py::handle backend, Index members)
      : backend_(backend),
        starts_(class_starts_of(backend.attr("class_starts").cast<Array<Index>>(), members)),
        suits_float32_(backend.attr("suits_float32").cast<bool>()),
        fits_float32_(backend.attr("fits_float32").cast<bool>()),
        has_neighbourhoods_(backend.attr("has_neighbourhoods").cast<bool>()),
        tiles_{.least = backend.attr("least_working_set").cast<Index>(),
               .most = backend.attr("working_set").cast<Index>(),
               .whole = backend.attr("whole_tile").cast<Index>()} {
    require(tiles_.least >= 128 && tiles_.most >= tiles_.least && tiles_.whole >= 1 &&
                std::max(tiles_.most, tiles_.whole) <= 16384,
            "a backend needs 128 <= least_working_set <= working_set <= 16384 and 1 <= whole_tile "
            "<= 16384");
  }

  const std::vector<Index>& class_starts() const override { return starts_; }
  bool suits_float32() const override { return suits_float32_; }
  bool fits_float32() const override { return fits_float32_; }

  Solved solve_from(SubproblemStart start, const SolverOptions& options, Monitor& monitor,
                    Team& team) override {
    open(start);
    const auto rows = python_rows(rows_, start, has_neighbourhoods_, team);
    SolverOptions own = options;
    own.tiles = tiles_;
    return solve(start.problem, std::move(start.values), *rows, own, monitor, team);
  }

 private:
  void open(const SubproblemStart& start) {
    with_gil([&] {
      rows_ = py::none();  // the last one's memory is free before the next asks for its own
      rows_ = backend_.attr("_open")(fields_of(start));
    });
  }

  py::handle backend_;
  py::object rows_;
  std::vector<Index> starts_;
  bool suits_float32_;
  bool fits_float32_;
  bool has_neighbourhoods_;
  TileLimits tiles_;
};

DualSolution solve_behind_seam(const py::object& backend, const py::object& request,
                               const py::object& callback, Index threads) {
  const auto weights = request.attr("weights").cast<Array<double>>();
  PythonBackend wrapped(backend, weights.shape(weights.ndim() - 1));
  return solve_on(wrapped, request, callback, threads);
}

}  // namespace

void bind_seam(py::module_& module) { module.def("solve_behind_seam", &solve_behind_seam); }

}  // namespace svmcore::bindings
