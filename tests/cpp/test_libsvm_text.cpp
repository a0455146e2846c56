#include "check.hpp"
#include "data/libsvm_text.hpp"
#include "reference.hpp"

namespace svmcore::tests {
namespace {

// Each piece has an array of its own, so that the address sanitizer sees any read past it.
TextRows parse(std::string_view text, std::size_t piece_bytes, Index leading_numbers = 1) {
  TextParser parser(leading_numbers, 1, {.index = 1000, .line_bytes = 2000});
  for (std::size_t at = 0; at < text.size(); at += piece_bytes) {
    const std::string_view part = text.substr(at, piece_bytes);
    const std::vector<char> piece(part.begin(), part.end());
    parser.feed({piece.data(), piece.size()});
  }
  return parser.finish();
}

std::string fault_in(std::string_view text, std::size_t piece_bytes) {
  try {
    parse(text, piece_bytes);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "";
}

TEST(text_is_read_the_same_in_pieces_of_any_size) {
  constexpr std::string_view kText =
      "\xEF\xBB\xBF+1 3:0.5 1:-2e1 # a comment\r\n\r\n-1\tqid:7 0:1 1000:0\r2.5\n 0 7:1e-400 "
      "8:+.25";
  for (std::size_t bytes = 1; bytes <= kText.size(); ++bytes) {
    describe_case("pieces of " + std::to_string(bytes));
    const TextRows rows = parse(kText, bytes);
    CHECK(rows.leading == std::vector<double>{1, -1, 2.5, 0});
    CHECK(rows.starts == std::vector<Index>{0, 2, 3, 3, 4});
    CHECK(rows.indices == std::vector<std::int32_t>{1, 3, 0, 8});
    CHECK(rows.values == std::vector<double>{-20, 0.5, 1, 0.25});
    CHECK(rows.largest_index == 1000 && rows.line_of_largest_index == 3);
    CHECK(rows.first_line_with_index_zero == 3);
  }
}

TEST(text_faults_name_their_line_and_cause) {
  const std::pair<std::string, const char*> cases[] = {
      {"1 2:1 2:3", "index 2 is repeated"},
      {"1 2:", "index 2 has no value"},
      {"1 2", "is not index:value"},
      {"1 -2:1", "is not a whole number"},
      {"1 2:0x1g", "is not a number"},
      {"1 2:1e999", "is NaN or infinite"},
      {"1 99999999999999999999999:1", "is above the limit of 1000"},
      {"1,2 3:1", "multiple labels"},
      {"\xFF 3:1", "the label '\\xff' is not a number"},
      {"3:1", "the row has no label"},
      {"1 qid:", "is not a query number"},
      {std::string(2001, ' '), "longer than the limit"}};
  for (const auto& [line, cause] : cases) {
    for (const std::size_t bytes : {1, 5000}) {
      const std::string fault = fault_in("1 1:1\r\n" + line, bytes);
      describe_case(fault);
      CHECK(fault.starts_with("line 2: ") && fault.find(cause) != std::string::npos);
    }
  }
}

TEST(text_that_is_damaged_has_one_outcome_in_any_pieces) {
  constexpr std::string_view kBytes{"0123456789:+-.e# \t\r\nqn\xFF\0", 24};
  Random random(1);
  Index refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string text = "1 1:0.5 20:-3\r\n-1 qid:3 4:1e2\n";
    for (int k = 0; k < 2; ++k) text[random.below(std::ssize(text))] = kBytes[random.below(24)];
    describe_case(text);
    const std::string fault = fault_in(text, text.size());
    CHECK(fault_in(text, 3) == fault);
    CHECK(!fault.empty() || parse(text, 3).values == parse(text, text.size()).values);
    refused += fault.empty() ? 0 : 1;
  }
  CHECK(refused > 100 && refused < 900);
}

TEST(text_is_written_as_libsvm_writes_it) {
  const Table table({{{0, 100000}, {2, -1.0 / 3}}, {}}, 3, Form::csr64);
  const std::vector<double> labels{1, -0.5};
  CHECK(format_rows(labels, table.matrix(), 1, {0, 0}) ==
        "1 1:100000 3:-0.3333333333333333 \n-0.5 \n");
  CHECK(format_rows(labels, table.matrix(), 0, {17, 3}) == "1 0:1e+05 2:-0.333 \n-0.5 \n");
}

TEST(text_that_is_written_reads_back_exactly) {
  std::vector<Row> rows = random_rows(50, 200, 10, 2);
  Random random(3);
  for (Row& row : rows) {
    for (Entry& entry : row) entry.value *= std::pow(10, random.uniform(-300, 300));
  }
  const Table table(rows, 200, Form::dense64);
  const std::vector<double> leading = random.uniforms(3 * table.size(), -1, 1);
  const TextRows read = parse(format_rows(leading, table.matrix(), 0, {17, 0}), 64, 3);
  CHECK(read.leading == leading);
  for (Index r = 0; r < table.size(); ++r) {
    Row row;
    for (Index at = read.starts.at(r); at < read.starts.at(r + 1); ++at) {
      row.push_back({read.indices[at], read.values[at]});
    }
    CHECK(row == table[r]);
  }
}

}  // namespace
}  // namespace svmcore::tests
