#pragma once

#include "bindings/convert.hpp"
#include "product/kernel_scales.hpp"
#include "training/backend.hpp"

namespace svmcore::bindings {

// What this process does for the problems on a device: it bounds their errors, sums doubtful rows
// precisely, and solves the tiles that need Newton steps.
struct DeviceHost {
  const TrainingRows& data;
  const KernelScales& scales;
  Index tile_size;
  Index threads;  // for each problem
};

// The DeviceRows of python/svmcore/_engines/gpu/rows.py, as the solver's.
std::unique_ptr<Rows> device_rows(py::handle rows, const SubproblemStart& start,
                                  const DeviceHost& host, Team& team);

}  // namespace svmcore::bindings
