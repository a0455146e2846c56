#include "data/libsvm_text.hpp"

#include <array>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <utility>
#if __has_include(<xlocale.h>)
#include <xlocale.h>
#endif

namespace svmcore {
namespace {

#ifdef _WIN32
// MinGW has no strtod_l that reads hexadecimal numbers, so the word takes the locale's mark.
double strtod_in_c_locale(std::string& word, char** used) {
  const char mark = *std::localeconv()->decimal_point;
  for (char& c : word) c = c == '.' ? mark : c == mark ? '.' : c;
  return std::strtod(word.c_str(), used);
}
#else
const locale_t kCLocale = newlocale(LC_ALL_MASK, "C", nullptr);

double strtod_in_c_locale(const std::string& word, char** used) {
  return strtod_l(word.c_str(), used, kCLocale);
}
#endif

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

void skip_blanks(std::string_view& text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
}

std::string_view first_word(std::string_view text) {
  return text.substr(0, std::ranges::find_if(text, is_blank) - text.begin());
}

// Messages must be short, valid UTF-8 and harmless on a terminal, whatever the file holds.
std::string quoted(std::string_view word) {
  constexpr std::size_t kMost = 40;
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string shown = "'";
  for (const char c : word.substr(0, kMost)) {
    const auto byte = static_cast<unsigned char>(c);
    shown += c >= ' ' && c <= '~' ? std::string{c}
                                  : std::string{'\\', 'x', kHex[byte / 16], kHex[byte % 16]};
  }
  return shown + (word.size() > kMost ? "...'" : "'");
}

// Removes a number, which must end its word, from the front of `text`. It may be NaN or infinite.
std::optional<double> take_number(std::string_view& text) {
  double value = 0;
#ifdef __cpp_lib_to_chars
  const char* end = text.data() + text.size();
  const char* begin = text.data() + (text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
  const auto [stop, error] = std::from_chars(begin, end, value);
  if (error == std::errc{} && (stop == end || is_blank(*stop))) {
    text.remove_prefix(stop - text.data());
    return value;
  }
#endif
  // Hexadecimal numbers and those beyond float64's range come here; without from_chars, all do.
  std::string word(first_word(text));
  char* used = nullptr;
  value = strtod_in_c_locale(word, &used);
  if (word.empty() || used != word.c_str() + word.size()) return std::nullopt;
  text.remove_prefix(word.size());
  return value;
}

void append_number(std::string& text, double value, int digits) {
  std::array<char, 40> buffer{};
  char* const begin = buffer.data();
  char* const end = begin + buffer.size();
  const bool whole = std::abs(value) < 1e15 && value == std::trunc(value);  // 100000, not 1e+05
  const auto written = digits > 0
                           ? std::to_chars(begin, end, value, std::chars_format::general, digits)
                       : whole ? std::to_chars(begin, end, static_cast<Index>(value))
                               : std::to_chars(begin, end, value);
  text.append(begin, written.ptr);
}

}  // namespace

void TextParser::fail(const std::string& cause) const {
  throw std::invalid_argument("line " + std::to_string(line_) + ": " + cause);
}

void TextParser::check_length(std::size_t bytes) const {
  if (std::cmp_greater(bytes, limits_.line_bytes)) {
    fail("the line is longer than the limit of " + std::to_string(limits_.line_bytes) + " bytes");
  }
}

void TextParser::feed(std::string_view piece) {
  // A line ends at LF, CR or CRLF. Each search goes on from the last, which keeps the work linear.
  std::size_t feed_at = piece.find('\n');
  std::size_t return_at = piece.find('\r');
  std::size_t begin = 0;
  for (std::size_t end = 0; (end = std::min(feed_at, return_at)) != std::string_view::npos;) {
    const std::string_view part = piece.substr(begin, end - begin);
    const bool is_return = end == return_at;
    const bool completes_crlf = after_carriage_return_ && !is_return && part.empty();
    if (!completes_crlf) {
      check_length(unfinished_line_.size() + part.size());
      parse_line(unfinished_line_.empty() ? part : unfinished_line_.append(part));
      unfinished_line_.clear();
      ++line_;
    }
    after_carriage_return_ = is_return;
    begin = end + 1;
    (is_return ? return_at : feed_at) = piece.find(piece[end], begin);
  }
  if (begin == piece.size()) return;
  after_carriage_return_ = false;
  check_length(unfinished_line_.size() + piece.size() - begin);
  unfinished_line_.append(piece.substr(begin));
}

TextRows TextParser::finish() {
  parse_line(std::exchange(unfinished_line_, {}));
  return std::exchange(rows_, {});
}

void TextParser::parse_line(std::string_view line) {
  // Files that were joined have a mark on later lines too.
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  line = line.substr(0, line.find('#'));
  skip_blanks(line);
  if (line.empty()) return;
  parse_leading(line);
  if (line.starts_with("qid:")) {
    const std::string_view query = first_word(line);
    if (query.size() == 4 || !std::ranges::all_of(query.substr(4), is_digit)) {
      fail(quoted(query) + " is not a query number");
    }
    line.remove_prefix(query.size());
  }
  row_.clear();
  for (skip_blanks(line); !line.empty(); skip_blanks(line)) parse_pair(line);
  finish_row();
}

void TextParser::parse_leading(std::string_view& rest) {
  const bool labelled = first_word(rest).find(':') == std::string_view::npos;
  if (labels_.sets) {
    rows_.label_counts.push_back(labelled ? 1 : 0);
    if (!labelled && rows_.first_line_without_label == 0) rows_.first_line_without_label = line_;
    if (labelled && first_word(rest).find(',') != std::string_view::npos) {
      parse_set(rest);
      return;
    }
  } else if (rows_.starts.size() > 1 && labelled == rows_.leading.empty()) {
    fail(labelled ? "the row starts with " + quoted(first_word(rest)) +
                        ", but earlier rows have no label"
                  : "the row has no label, but earlier rows have");
  }
  for (Index k = 0; labelled && k < leading_numbers_; ++k) {
    const std::string_view word = first_word(rest);
    const std::optional<double> number = take_number(rest);
    if (!number && leading_numbers_ > 1) {
      fail("the row must start with " + std::to_string(leading_numbers_) + " numbers");
    }
    if (!number && word.find(',') != std::string_view::npos) {
      fail(quoted(word) +
           " is not one label: this does not read multiple labels or decimal commas");
    }
    if (!number) fail("the label " + quoted(word) + " is not a number");
    if (!std::isfinite(*number) && !labels_.unknown) {
      fail("the label " + quoted(word) + " is NaN or infinite");
    }
    rows_.leading.push_back(*number);
    skip_blanks(rest);
  }
}

void TextParser::parse_set(std::string_view& rest) {
  const std::string_view word = first_word(rest);
  rows_.label_counts.back() = 0;
  for (std::size_t begin = 0; begin <= word.size(); ++rows_.label_counts.back()) {
    std::string_view part = word.substr(begin, word.find(',', begin) - begin);
    begin += part.size() + 1;
    const bool is_padded = part.size() > 1 && part.front() == '0';  // as in the decimals of 1,05
    const bool is_whole = !is_padded && std::ranges::all_of(part, is_digit);
    const std::optional<double> label = is_whole ? take_number(part) : std::nullopt;
    if (!label) {
      fail(quoted(word) + " is neither one label nor multiple labels, which are whole numbers");
    }
    rows_.leading.push_back(*label);
  }
  rest.remove_prefix(word.size());
  skip_blanks(rest);
}

void TextParser::parse_pair(std::string_view& rest) {
  if (rest.size() > 1 && rest.front() == '+' && is_digit(rest[1])) rest.remove_prefix(1);
  const std::string_view start = rest;
  Index index = 0;
  std::size_t digits = 0;
  for (; digits < rest.size() && is_digit(rest[digits]); ++digits) {
    index = std::min(10 * index + (rest[digits] - '0'), limits_.index + 1);
  }
  if (digits == 0 || digits == rest.size() || rest[digits] != ':') fail_on_pair(first_word(start));
  if (index > limits_.index) {
    fail("the index " + quoted(rest.substr(0, digits)) + " is above the limit of " +
         std::to_string(limits_.index));
  }
  rest.remove_prefix(digits + 1);
  const std::string_view after_colon = rest;
  skip_blanks(rest);  // as LIBSVM does
  const std::optional<double> value = take_number(rest);
  if (!value || !std::isfinite(*value)) {
    const std::string_view word = first_word(after_colon);
    const std::string which = "index " + std::to_string(index);
    if (word.empty()) fail(which + " has no value");
    fail("the value " + quoted(word) + " of " + which +
         (value ? " is NaN or infinite" : " is not a number"));
  }
  row_.emplace_back(static_cast<std::int32_t>(index), *value);
}

void TextParser::fail_on_pair(std::string_view word) const {
  if (word.find(':') != std::string_view::npos) {
    fail("the index in " + quoted(word) + " is not a whole number of 0 or more");
  }
  fail(quoted(word) + " is not index:value; it is an index with no value" +
       (row_.empty() ? ", or one of multiple labels, which need commas between them" : ""));
}

void TextParser::finish_row() {
  const auto index_of = &std::pair<std::int32_t, double>::first;
  if (std::ranges::adjacent_find(row_, std::greater_equal{}, index_of) != row_.end()) {
    std::ranges::sort(row_, {}, index_of);
    const auto repeat = std::ranges::adjacent_find(row_, {}, index_of);
    if (repeat != row_.end()) fail("index " + std::to_string(repeat->first) + " is repeated");
  }
  if (!row_.empty() && row_.front().first == 0 && rows_.first_line_with_index_zero == 0) {
    rows_.first_line_with_index_zero = line_;
  }
  if (!row_.empty() && row_.back().first > rows_.largest_index) {
    rows_.largest_index = row_.back().first;
    rows_.line_of_largest_index = line_;
  }
  for (const auto& [index, value] : row_) {
    if (value == 0) continue;
    rows_.indices.push_back(index);
    rows_.values.push_back(value);
  }
  rows_.starts.push_back(std::ssize(rows_.values));
}

std::string format_rows(Doubles leading, const Matrix& matrix, Index first_index,
                        TextDigits digits) {
  std::string text;
  const Index per_row = matrix.rows == 0 ? 0 : std::ssize(leading) / matrix.rows;
  require(per_row * matrix.rows == std::ssize(leading), "each row needs its leading numbers");
  require(std::max(digits.leading, digits.values) <= 17, "float64 has at most 17 digits");
  for (Index row = 0; row < matrix.rows; ++row) {
    // Every item is followed by a space, as LIBSVM's own programs write them.
    for (const double number : leading.subspan(row * per_row, per_row)) {
      append_number(text, number, digits.leading);
      text += ' ';
    }
    matrix.for_each_nonzero(row, [&](Index column, double value) {
      text += std::to_string(column + first_index);
      text += ':';
      append_number(text, value, digits.values);
      text += ' ';
    });
    text += '\n';
  }
  return text;
}

}  // namespace svmcore
