#pragma once

#include <pybind11/pybind11.h>

// Each is defined in the file of its name. Only module.cpp includes this, so that a new part
// rebuilds no other.
namespace svmcore::bindings {

void bind_monitor(pybind11::module_& module);
void bind_data(pybind11::module_& module);
void bind_cells(pybind11::module_& module);
void bind_text(pybind11::module_& module);
void bind_sequences(pybind11::module_& module);
void bind_training(pybind11::module_& module);
void bind_device(pybind11::module_& module);
void bind_shard(pybind11::module_& module);
void bind_leader(pybind11::module_& module);
void bind_prediction(pybind11::module_& module);
void bind_linear(pybind11::module_& module);

}  // namespace svmcore::bindings
