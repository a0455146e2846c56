#include "bindings/convert.hpp"
#include "data/libsvm_text.hpp"

namespace svmcore::bindings {

void bind_text(py::module_& module) {
  module.def("parse_libsvm", [](const py::iterable& pieces, Index leading_numbers, Index first_line,
                                std::int32_t most_index, Index most_line_bytes, bool unknown_labels,
                                bool label_sets) {
    TextParser parser(leading_numbers, first_line, {most_index, most_line_bytes},
                      {unknown_labels, label_sets});
    for (const py::handle piece : pieces) {
      const auto bytes = piece.cast<py::bytes>();
      const std::string_view text = bytes;
      const ReleasedGil released;
      parser.feed(text);
    }
    TextRows rows = parser.finish();
    return py::make_tuple(to_numpy(std::move(rows.leading)), to_numpy(std::move(rows.values)),
                          to_numpy(std::move(rows.indices)), to_numpy(std::move(rows.starts)),
                          rows.largest_index, rows.line_of_largest_index,
                          rows.first_line_with_index_zero, to_numpy(std::move(rows.label_counts)),
                          rows.first_line_without_label);
  });

  module.def("format_libsvm", [](const Array<double>& leading, const py::object& table,
                                 Index first_index, int leading_digits, int value_digits) {
    return py::bytes(format_rows(span_of(leading), matrix_of(table), first_index,
                                 {leading_digits, value_digits}));
  });
}

}  // namespace svmcore::bindings
