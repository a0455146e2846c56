// What the solvers say of themselves. The engines that are written in Python report progress too.

#include "bindings/convert.hpp"

namespace svmcore::bindings {

void bind_monitor(py::module_& module) {
  using py::literals::operator""_a;
  py::class_<Progress>(module, "SolverProgress")
      .def(py::init<Index, Index, double, double, Index, Index, double>(), py::kw_only(),
           "problems"_a = 1, "problems_done"_a = 0, "fraction"_a = 0.0, "gap"_a = 0.0,
           "support_vectors"_a = 0, "iterations"_a = 0, "seconds"_a = 0.0)
      .def_readonly("problems", &Progress::problems)
      .def_readonly("problems_done", &Progress::problems_done)
      .def_readonly("fraction", &Progress::fraction)
      .def_readonly("gap", &Progress::gap)
      .def_readonly("support_vectors", &Progress::support_vectors)
      .def_readonly("iterations", &Progress::iterations)
      .def_readonly("seconds", &Progress::seconds);
  py::class_<ReportTable>(module, "ReportTable")
      .def_readonly("status", &ReportTable::status)
      .def_readonly("float64", &ReportTable::float64)
      .def_readonly("gap", &ReportTable::gap)
      .def_readonly("dual_objective", &ReportTable::dual_objective)
      .def_readonly("duality_gap", &ReportTable::duality_gap)
      .def_readonly("iterations", &ReportTable::iterations)
      .def_readonly("rounds", &ReportTable::rounds);
}

}  // namespace svmcore::bindings
