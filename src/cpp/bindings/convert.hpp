#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>
#include <optional>

#include "base/monitor.hpp"
#include "base/scheme.hpp"
#include "base/team.hpp"
#include "bindings/gil.hpp"
#include "kernel/expression.hpp"

namespace svmcore::bindings {

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
std::span<const T> span_of(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

template <class T>
std::vector<T> vector_of(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

// Hands a vector to NumPy without a copy. No shape means one dimension.
template <class T>
Array<T> to_numpy(std::vector<T> values, std::vector<py::ssize_t> shape = {}) {
  if (shape.empty()) shape = {std::ssize(values)};
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  const T* data = owned->data();
  const py::capsule owner(owned.get(), [](void* p) { delete static_cast<std::vector<T>*>(p); });
  std::ignore = owned.release();
  return Array<T>(std::move(shape), data, owner);
}

// The enumerator whose name this is. `names` are in the order of the enumeration.
template <class Enum>
Enum enum_named(const std::string& name, std::initializer_list<const char*> names) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) throw std::invalid_argument("unknown option '" + name + "'");
  return static_cast<Enum>(found - names.begin());
}

// These views borrow from their Python objects, which the caller keeps alive.
//
// A table is a 2-d array; a tuple (data, indices, indptr, columns); or, for a callable kernel, a
// tuple (function, rows).
Matrix matrix_of(py::handle table);
Inputs inputs_of(const py::tuple& tables);

// A tuple (measures, nodes), as svmcore.kernels compiles it.
Expression expression_of(const py::tuple& program);

// Checks that each of `rows` lies in [0, limit).
std::vector<Index> rows_of(const Array<Index>& rows, Index limit);
// Checks that class boundaries rise from 0 to `total`.
std::vector<Index> class_starts_of(const Array<Index>& starts, Index total);

// Wraps a Python function that takes a Progress; None gives no observer.
Monitor::Observer observer_of(const py::object& callback);

// From the `parts` and `votes` of a Python Scheme.
Scheme scheme_of(py::handle scheme);

// A column for each field of Report.
struct ReportTable {
  explicit ReportTable(const std::vector<Report>& reports);

  Array<Index> status;
  Array<bool> float64;
  Array<double> gap;
  Array<double> dual_objective;
  Array<double> duality_gap;
  Array<Index> iterations;
  Array<Index> rounds;
};

// Runs work(team) without the GIL. Ctrl-C reaches it through the team's heartbeat, which also
// shows `monitor`'s progress.
template <class Work>
auto without_gil(Index threads, Work work, Monitor* monitor = nullptr) {
  const ReleasedGil released;
  Team team(threads, [&released, monitor] {
    released.check_signals();
    if (monitor != nullptr) monitor->notify();
  });
  return work(team);
}

}  // namespace svmcore::bindings
