#pragma once

// The arrays that cross the seam. Those from Python are checked, because the solver indexes with
// them.

#include <cmath>

#include "bindings/convert.hpp"
#include "training/backend.hpp"

namespace svmcore::bindings {

template <class Values>
auto copy_to_numpy(const Values& values) {
  return to_numpy(std::vector(values.begin(), values.end()));
}

template <class Values>
py::object numpy_or_none(const Values& values) {
  return values.empty() ? py::object(py::none()) : py::object(copy_to_numpy(values));
}

// Those of a SubproblemStart in Python.
inline py::dict fields_of(const SubproblemStart& start) {
  const Problem& problem = start.problem;
  py::dict fields;
  fields["members"] = copy_to_numpy(start.members);
  fields["linear"] = copy_to_numpy(problem.linear);
  fields["lower"] = copy_to_numpy(problem.lower);
  fields["upper"] = copy_to_numpy(problem.upper);
  fields["ridge"] = numpy_or_none(problem.ridge);
  fields["group"] = numpy_or_none(problem.group);
  fields["values"] = copy_to_numpy(start.values);
  fields["known"] = py::none();
  if (!start.known_sums.empty()) {
    fields["known"] = py::make_tuple(copy_to_numpy(start.earlier), copy_to_numpy(start.known_sums));
  }
  fields["precision"] = start.precision == Precision::float32 ? "float32" : "float64";
  return fields;
}

// Only NumPy's own arrays are read: converting another library's would hide a transfer.
template <class T>
Array<T> array_of(const py::object& value, Index dimensions, const char* message) {
  require(py::isinstance<py::array>(value), message);
  const auto array = py::reinterpret_borrow<py::array>(value);
  const char kind = array.dtype().kind();
  require(array.ndim() == dimensions && kind == (std::is_integral_v<T> ? 'i' : 'f'), message);
  return array.cast<Array<T>>();
}

template <class T>
void require_finite(std::span<const T> values) {
  int finite = 1;
  for (const T value : values) finite &= std::isfinite(value) ? 1 : 0;
  require(finite != 0, "the kernel overflows on X: scale the features, or lower gamma or degree");
}

inline std::vector<double> finite_values(const py::object& value, Index length,
                                         const char* message) {
  const auto array = array_of<double>(value, 1, message);
  require(array.size() == length, message);
  require_finite(span_of(array));
  return vector_of(array);
}

}  // namespace svmcore::bindings
