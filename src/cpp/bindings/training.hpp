#pragma once

#include "bindings/convert.hpp"
#include "training/backend.hpp"

namespace svmcore::bindings {

// Trains on any backend. Returns the fields of a Python Solution, but for the counts of work.
py::dict solve_on(Backend& backend, const py::object& settings, const Array<double>& targets,
                  const Array<double>& weights, const py::object& start, bool keep_kernel_sums,
                  const py::object& callback, Index threads);

}  // namespace svmcore::bindings
