#include "bindings/convert.hpp"
#include "kernel/aligned_pairs.hpp"
#include "kernel/markov_chain.hpp"
#include "kernel/mismatch_pairs.hpp"
#include "kernel/substrings.hpp"

namespace svmcore::bindings {
namespace {

// Unlike an encoding to UTF-32, this keeps lone surrogates, which a str may hold.
void append_letters(py::handle text, std::u32string& letters) {
  require(py::isinstance<py::str>(text), "a string kernel needs a list of str");
  const Index length = PyUnicode_GetLength(text.ptr());
  for (Index at = 0; at < length; ++at) letters.push_back(PyUnicode_ReadChar(text.ptr(), at));
}

std::u32string letters_of(const py::str& text) {
  std::u32string letters;
  append_letters(text, letters);
  return letters;
}

struct CopiedStrings {
  std::u32string letters;
  std::vector<Index> starts{0};

  explicit CopiedStrings(const py::list& strings) {
    for (const py::handle text : strings) {
      append_letters(text, letters);
      starts.push_back(std::ssize(letters));
    }
  }
  Sequences sequences() const { return {.letters = letters, .starts = starts}; }
};

// Runs work(a copy of the strings, team) without the GIL.
template <class Work>
auto with_sequences(const py::list& strings, Work work) {
  const CopiedStrings copy(strings);
  return without_gil(1, [&](Team& team) { return work(copy.sequences(), team); });
}

template <class Pairs>
Array<double> block_of(const Pairs& self, const py::list& left, const py::list& right) {
  const CopiedStrings columns(right);
  Array<double> block({py::len(left), py::len(right)});
  double* out = block.mutable_data();
  with_sequences(left, [&](const Sequences& rows, Team& team) {
    self.fill(rows, columns.sequences(), out, team);
  });
  return block;
}

template <class Pairs>
Array<double> diagonal_of(const Pairs& self, const py::list& strings) {
  std::vector<double> diagonal(py::len(strings));
  with_sequences(strings, [&](const Sequences& rows, Team& team) {
    self.fill_diagonal(rows, diagonal.data(), team);
  });
  return to_numpy(std::move(diagonal));
}

py::tuple to_python(FeatureTable table) {
  return py::make_tuple(to_numpy(std::move(table.values)), to_numpy(std::move(table.indices)),
                        to_numpy(std::move(table.starts)), table.columns);
}

Vocabulary make_vocabulary(const py::list& references, const std::string& kind, Index length,
                           Index mismatches, const py::str& alphabet) {
  const SubstringRule rule{
      .kind = enum_named<SubstringRule::Kind>(kind, {"spectrum", "mismatch", "weighted_degree"}),
      .length = length,
      .mismatches = mismatches,
      .alphabet = letters_of(alphabet)};
  return with_sequences(references, [&](const Sequences& sequences, Team& team) {
    return Vocabulary(rule, sequences, team);
  });
}

}  // namespace

void bind_sequences(py::module_& module) {
  py::class_<Vocabulary>(module, "Vocabulary")
      .def(py::init(&make_vocabulary))
      .def("features", [](const Vocabulary& self, const py::list& strings) {
        return to_python(with_sequences(strings, [&](const Sequences& sequences, Team& team) {
          return self.features(sequences, team);
        }));
      });

  py::class_<MismatchPairs>(module, "MismatchPairs")
      .def(py::init([](Index length, Index mismatches, const py::str& alphabet) {
        return MismatchPairs(
            {SubstringRule::Kind::mismatch, length, mismatches, letters_of(alphabet)});
      }))
      .def("block", &block_of<MismatchPairs>)
      .def("diagonal", &diagonal_of<MismatchPairs>);

  py::class_<AlignedPairs>(module, "AlignedPairs")
      .def(py::init<Index>())
      .def("block", &block_of<AlignedPairs>)
      .def("diagonal", &diagonal_of<AlignedPairs>);

  py::class_<MarkovChain>(module, "MarkovChain")
      .def(py::init([](const py::str& alphabet, Index order, Index positions) {
        return MarkovChain(letters_of(alphabet), order, positions);
      }))
      .def("count",
           [](const MarkovChain& self, const py::list& strings, const Array<double>& weights) {
             return to_numpy(with_sequences(strings, [&](const Sequences& sequences, Team& team) {
               return self.count(sequences, span_of(weights), team);
             }));
           })
      .def("scores",
           [](const MarkovChain& self, const py::list& strings, const Array<double>& expected) {
             return to_python(with_sequences(strings, [&](const Sequences& sequences, Team& team) {
               return self.scores(sequences, span_of(expected), team);
             }));
           });
}

}  // namespace svmcore::bindings
