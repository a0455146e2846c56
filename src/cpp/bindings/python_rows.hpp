#pragma once

#include "bindings/convert.hpp"
#include "training/backend.hpp"

namespace svmcore::bindings {

// The Rows of python/svmcore/_engines/seam.py, as the solver's.
std::unique_ptr<Rows> python_rows(py::handle rows, const SubproblemStart& start,
                                  bool has_neighbourhoods, Team& team);

}  // namespace svmcore::bindings
