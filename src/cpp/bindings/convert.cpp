#include "bindings/convert.hpp"

namespace svmcore::bindings {
namespace {

template <class T>
bool holds(const py::array& array) {
  return array.dtype().equal(py::dtype::of<T>());
}

template <class T>
const T* aligned_data(const py::array& array) {
  require(reinterpret_cast<std::uintptr_t>(array.data()) % alignof(T) == 0,
          "an array is unaligned");
  return static_cast<const T*>(array.data());
}

template <class T>
Matrix dense_matrix(const py::array& array) {
  constexpr auto kSize = static_cast<Index>(sizeof(T));
  require(array.ndim() == 2, "a dense table must have two dimensions");
  const bool adjacent = array.size() == 0 || array.shape(1) == 1 || array.strides(1) == kSize;
  require(adjacent && array.strides(0) % kSize == 0, "the entries of a row must be adjacent");
  return {array.shape(0), array.shape(1),
          DenseView<T>{aligned_data<T>(array), array.strides(0) / kSize, array.shape(1)}};
}

// Every index is checked here, so that no loop beneath has to.
template <class T, class I>
Matrix csr_matrix(const py::array& data, const py::array& indices, const py::array& starts,
                  Index columns) {
  for (const py::array* array : {&data, &indices, &starts}) {
    require(array->ndim() == 1 && (array->flags() & py::array::c_style) != 0,
            "the arrays of a sparse matrix must be flat");
  }
  require(holds<T>(data) && holds<I>(indices) && holds<I>(starts) && starts.size() > 0,
          "a sparse matrix needs float values and one type of index");
  const CsrView<T, I> view{aligned_data<T>(data), aligned_data<I>(indices),
                           aligned_data<I>(starts)};
  const Index rows = starts.size() - 1;
  const Index stored = std::min(data.size(), indices.size());
  require(view.starts[0] >= 0 && view.starts[rows] <= stored &&
              std::is_sorted(view.starts, view.starts + rows + 1),
          "the sparse matrix is corrupt: its indptr does not rise within its data");
  bool in_order = true;
  for (Index row = 0; row < rows; ++row) {
    const Index begin = view.starts[row];
    const Index end = view.starts[row + 1];
    if (begin == end) continue;
    int unordered = view.indices[begin] < 0 || view.indices[end - 1] >= columns;
    for (Index at = begin + 1; at < end; ++at)
      unordered |= view.indices[at - 1] >= view.indices[at];
    in_order = in_order && unordered == 0;
  }
  require(in_order, "the sparse matrix is corrupt: a column index is out of range or out of order");
  return {rows, columns, view};
}

Input::Callback callback_of(py::handle function) {
  return [function](Indices own, Indices other, double* out) {
    with_gil([&] {
      const auto block = function(to_numpy(std::vector(own.begin(), own.end())),
                                  to_numpy(std::vector(other.begin(), other.end())))
                             .cast<Array<double>>();
      require(block.size() == std::ssize(own) * std::ssize(other),
              "the kernel function returned a block of the wrong size");
      std::copy_n(block.data(), block.size(), out);
    });
  };
}

template <class Field, class T = std::decay_t<std::invoke_result_t<Field, const Report&>>>
Array<T> column(const std::vector<Report>& reports, Field field) {
  Array<T> values(std::ssize(reports));
  std::ranges::transform(reports, values.mutable_data(), field);
  return values;
}

}  // namespace

Matrix matrix_of(py::handle table) {
  if (py::isinstance<py::array>(table)) {
    const auto array = py::reinterpret_borrow<py::array>(table);
    require(holds<float>(array) || holds<double>(array), "a table must be float32 or float64");
    return holds<float>(array) ? dense_matrix<float>(array) : dense_matrix<double>(array);
  }
  const auto parts = table.cast<py::tuple>();
  const auto array_at = [&](int at) {
    require(py::isinstance<py::array>(parts[at]), "a sparse matrix is made of arrays");
    return py::reinterpret_borrow<py::array>(parts[at]);
  };
  const bool narrow = holds<std::int32_t>(array_at(1));
  const auto make = holds<float>(array_at(0))
                        ? (narrow ? csr_matrix<float, std::int32_t> : csr_matrix<float, Index>)
                        : (narrow ? csr_matrix<double, std::int32_t> : csr_matrix<double, Index>);
  return make(array_at(0), array_at(1), array_at(2), parts[3].cast<Index>());
}

Inputs inputs_of(const py::tuple& tables) {
  Inputs inputs;
  for (const py::handle table : tables) {
    if (py::isinstance<py::tuple>(table) && py::len(table) == 2) {
      const auto parts = table.cast<py::tuple>();
      inputs.push_back({Matrix{.rows = parts[1].cast<Index>()}, callback_of(parts[0])});
    } else {
      inputs.push_back({matrix_of(table), {}});
    }
    require(inputs.back().matrix.rows == inputs[0].matrix.rows, "the tables differ in their rows");
  }
  require(!inputs.empty(), "a kernel needs a table of features");
  return inputs;
}

Expression expression_of(const py::tuple& program) {
  Expression expression;
  for (const py::handle item : program[0]) {
    const auto [input, kind] = item.cast<std::tuple<Index, std::string>>();
    expression.measures.push_back(
        {input, enum_named<Measure::Kind>(
                    kind, {"product", "minimum", "harmonic", "lookup", "callback"})});
  }
  for (const py::handle item : program[1]) {
    const auto [op, measure, a, b] = item.cast<std::tuple<std::string, Index, double, double>>();
    expression.nodes.push_back(
        {enum_named<Node::Op>(op, {"similarity", "distance", "gaussian", "tanimoto", "exp",
                                   "affine", "power", "tanh", "normalize", "add", "multiply"}),
         measure, a, b});
  }
  return expression;
}

std::vector<Index> rows_of(const Array<Index>& rows, Index limit) {
  require(std::ranges::all_of(span_of(rows), [&](Index row) { return row >= 0 && row < limit; }),
          "a row number is out of range");
  return vector_of(rows);
}

std::vector<Index> class_starts_of(const Array<Index>& starts, Index total) {
  const Indices edges = span_of(starts);
  require(edges.size() >= 2 && edges.front() == 0 && edges.back() == total &&
              std::ranges::is_sorted(edges),
          "the class boundaries do not match the rows");
  return vector_of(starts);
}

Monitor::Observer observer_of(const py::object& callback) {
  if (callback.is_none()) return {};
  // Each call waits for the GIL. An observer with an `interval` is called only that often.
  const auto interval = py::getattr(callback, "interval", py::float_(0.0)).cast<double>();
  return [function = py::handle(callback), interval,
          next = interval](const Progress& progress) mutable {
    if (progress.seconds < next) return false;
    next = progress.seconds + interval;
    return with_gil([&] { return static_cast<bool>(py::bool_(function(Progress(progress)))); });
  };
}

Scheme scheme_of(py::handle scheme) {
  const auto table = scheme.attr("parts").cast<Array<Index>>();
  require(table.ndim() == 2 && table.shape(1) == 5, "a part of a scheme has five fields");
  std::vector<Part> parts(table.shape(0));
  const Index* row = table.data();
  for (Part& part : parts) {
    part = {.function = row[0], .classes = {row[1], row[2]}, .slot = row[3], .sign = row[4]};
    row += 5;
  }
  return Scheme(std::move(parts), scheme.attr("votes").cast<bool>());
}

ReportTable::ReportTable(const std::vector<Report>& reports)
    : status(column(reports, [](const Report& r) { return static_cast<Index>(r.status); })),
      float64(column(reports, [](const Report& r) { return r.precision == Precision::float64; })),
      gap(column(reports, &Report::gap)),
      dual_objective(column(reports, &Report::dual_objective)),
      duality_gap(column(reports, &Report::duality_gap)),
      iterations(column(reports, &Report::iterations)),
      rounds(column(reports, &Report::rounds)) {}

}  // namespace svmcore::bindings
