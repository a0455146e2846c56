#pragma once

#include <cxxabi.h>
#include <pybind11/pybind11.h>

#include <chrono>
#include <optional>
#include <thread>

namespace svmcore::bindings {

namespace py = pybind11;

// Older Pythons end a daemon thread that wants the GIL during shutdown by unwinding its stack. That
// aborts the process at the first destructor or `catch`, so the thread waits for the exit instead.
template <class Call>
auto halting_at_shutdown(Call call) {
#ifdef __GLIBCXX__
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
#else
  return call();
#endif
}

// Lets other Python threads run while it lives.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ~ReleasedGil() { retake(); }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

  // Runs Python's signal handlers, and throws what they raise. Only for the thread that made this.
  void check_signals() const {
    std::optional<py::error_already_set> raised;
    retake();
    if (PyErr_CheckSignals() != 0) raised.emplace();
    PyEval_SaveThread();
    if (raised) throw py::error_already_set(*raised);
  }

 private:
  void retake() const {
    halting_at_shutdown([this] { PyEval_RestoreThread(state_); });
  }

  PyThreadState* state_ = PyEval_SaveThread();
};

// Runs call() with the GIL, on any thread.
template <class Call>
auto with_gil(Call call) {
  std::optional<py::gil_scoped_acquire_simple> held;
  return halting_at_shutdown([&] {
    held.emplace();
    return call();
  });
}

}  // namespace svmcore::bindings
