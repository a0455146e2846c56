#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "base/critical_path.hpp"
#include "base/team.hpp"
#include "bindings/parts.hpp"
#include "simd/dispatch.hpp"

// threadpoolctl tells this library from others called _core by this symbol.
extern "C" PYBIND11_EXPORT void svmcore_marker() {}

PYBIND11_MODULE(_core, module, pybind11::mod_gil_not_used()) {  // NOLINT: pybind11's macro
  using namespace svmcore;
  claim_thread_storage();
  pybind11::dtype::of<double>();  // pybind11 looks NumPy up once, under a lock: not near a fork
  module.doc() = "The compiled part of svmcore. Private: see _core.pyi.";
  module.attr("compiler") = SVMCORE_COMPILER;
  module.def("simd_level", [] { return simd::active_level().name; });
  module.def("simd_levels", &simd::available_levels);
  module.def("critical_path", [](const pybind11::function& job) {
    const CriticalPath path;
    job();
    return std::pair(path.work(), path.length());
  });
  bindings::bind_monitor(module);
  bindings::bind_data(module);
  bindings::bind_cells(module);
  bindings::bind_text(module);
  bindings::bind_sequences(module);
  bindings::bind_training(module);
  bindings::bind_device(module);
  bindings::bind_shard(module);
  bindings::bind_leader(module);
  bindings::bind_prediction(module);
  bindings::bind_linear(module);
}
