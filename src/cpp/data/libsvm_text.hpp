#pragma once

#include <string_view>

#include "data/matrix.hpp"

// LIBSVM's text: each line has some leading numbers, then pairs `index:value`. The leading number
// of a data file is the label; those of a model file are a support vector's coefficients.
namespace svmcore {

struct TextLimits {
  Index index;
  Index line_bytes;
};

// What a data file may have in the place of one finite label.
struct TextLabels {
  bool unknown = false;  // NaN or infinity
  bool sets = false;     // whole numbers with commas between them, or none at all
};

// Compressed sparse rows, sorted, with the indices as they were written and no zeros stored.
struct TextRows {
  std::vector<double> leading;  // empty if the rows have no labels
  std::vector<double> values;
  std::vector<std::int32_t> indices;
  std::vector<Index> starts{0};
  Index largest_index = -1;
  Index line_of_largest_index = 0;
  Index first_line_with_index_zero = 0;  // 0 if there is none
  // Only with TextLabels::sets.
  std::vector<Index> label_counts;
  Index first_line_without_label = 0;
};

// Takes the text in pieces of any size. Faults are std::invalid_argument: "line N: cause".
class TextParser {
 public:
  TextParser(Index leading_numbers, Index first_line, TextLimits limits, TextLabels labels = {})
      : leading_numbers_(leading_numbers), line_(first_line), limits_(limits), labels_(labels) {}

  void feed(std::string_view piece);
  TextRows finish();

 private:
  void parse_line(std::string_view line);
  void parse_leading(std::string_view& rest);
  void parse_set(std::string_view& rest);
  void parse_pair(std::string_view& rest);
  void finish_row();
  void check_length(std::size_t bytes) const;
  [[noreturn]] void fail(const std::string& cause) const;
  [[noreturn]] void fail_on_pair(std::string_view word) const;

  Index leading_numbers_;
  Index line_;
  TextLimits limits_;
  TextLabels labels_;
  bool after_carriage_return_ = false;
  std::string unfinished_line_;
  std::vector<std::pair<std::int32_t, double>> row_;
  TextRows rows_;
};

// Significant digits, as in printf's %g. With 0, the fewest that read back exactly.
struct TextDigits {
  int leading;
  int values;
};

// `leading` has the same count of numbers for each row. Column 0 is written as `first_index`.
std::string format_rows(Doubles leading, const Matrix& matrix, Index first_index,
                        TextDigits digits);

}  // namespace svmcore
