#pragma once

#include "bindings/device_sums.hpp"
#include "training/backend.hpp"

namespace svmcore::bindings {

// The Rows of python/svmcore/_engines/seam.py, as the solver's. Without a `host`, they audit
// themselves.
std::unique_ptr<Rows> python_rows(py::handle rows, const SubproblemStart& start,
                                  bool has_neighbourhoods, const HostKernel* host, Team& team);

}  // namespace svmcore::bindings
