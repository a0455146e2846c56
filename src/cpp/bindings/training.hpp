#pragma once

#include "bindings/convert.hpp"
#include "training/backend.hpp"

namespace svmcore::bindings {

// A Solution in NumPy's arrays.
struct DualSolution {
  Array<Index> support;
  Array<double> values;
  py::object kernel_sums;  // None unless they were asked for
  Array<double> intercepts;
  Array<double> boxes;
  ReportTable reports;
};

// Trains on any backend. `request` is a DualRequest of python/svmcore/_engines/store.py.
DualSolution solve_on(Backend& backend, const py::object& request, const py::object& callback,
                      Index threads);

}  // namespace svmcore::bindings
