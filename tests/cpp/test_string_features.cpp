// Dot products of the features, against each kernel's definition on a pair of strings.

#include "check.hpp"
#include "kernel/markov_chain.hpp"
#include "kernel/substrings.hpp"
#include "reference.hpp"

namespace svmcore::tests {
namespace {

using Kind = SubstringRule::Kind;

constexpr Text kAlphabet = U"AC\U0010FFFF";  // with the last code point
constexpr Text kWithStranger = U"AAACCC\U0010FFFF\U0010FFFFN";

// One random string of each length from 0 to `longest`.
struct Strings {
  Strings(Index longest, std::uint64_t seed) {
    Random random(seed);
    for (Index length = 0; length <= longest; ++length) {
      for (Index k = 0; k < length; ++k) {
        letters += kWithStranger[random.below(std::ssize(kWithStranger))];
      }
      starts.push_back(std::ssize(letters));
    }
  }
  Sequences sequences() const { return {letters, starts}; }

  std::u32string letters;
  std::vector<Index> starts{0};
};

std::vector<double> dense_row(const FeatureTable& table, Index row) {
  std::vector<double> values(table.columns, 0.0);
  for (Index at = table.starts.at(row); at < table.starts.at(row + 1); ++at) {
    CHECK(at == table.starts[row] || table.indices[at - 1] < table.indices[at]);
    values.at(table.indices[at]) = table.values[at];
  }
  return values;
}

double dot(Doubles x, Doubles z) { return std::inner_product(x.begin(), x.end(), z.begin(), 0.0); }

// In alphabetical order.
std::vector<std::u32string> all_words(Text alphabet, Index length) {
  if (length == 0) return {U""};
  std::vector<std::u32string> words;
  for (const std::u32string& head : all_words(alphabet, length - 1)) {
    for (const char32_t letter : alphabet) words.push_back(head + letter);
  }
  return words;
}

double occurrences(Text word, Text text, Index mismatches) {
  double count = 0;
  for (std::size_t at = 0; at + word.size() <= text.size(); ++at) {
    Index differing = 0;
    for (std::size_t k = 0; k < word.size(); ++k) differing += word[k] != text[at + k] ? 1 : 0;
    count += differing <= mismatches ? 1 : 0;
  }
  return count;
}

double kernel_value(const SubstringRule& rule, Text x, Text z) {
  double sum = 0;
  if (rule.kind != Kind::weighted_degree) {
    const Text letters = rule.kind == Kind::spectrum ? U"ACN\U0010FFFF" : kAlphabet;
    for (const std::u32string& word : all_words(letters, rule.length)) {
      sum += occurrences(word, x, rule.mismatches) * occurrences(word, z, rule.mismatches);
    }
    return sum;
  }
  for (Index d = 1; d <= rule.length; ++d) {
    for (Index at = 0; at + d <= std::min(std::ssize(x), std::ssize(z)); ++at) {
      if (x.substr(at, d) == z.substr(at, d)) sum += static_cast<double>(rule.length - d + 1);
    }
  }
  return 2 * sum / static_cast<double>(rule.length * (rule.length + 1));
}

TEST(string_features_give_their_kernels) {
  const Strings known(8, 1);
  const Strings queries(11, 2);
  const std::u32string alphabet(kAlphabet);
  const SubstringRule rules[] = {{Kind::spectrum, 1},
                                 {Kind::spectrum, 3},
                                 {Kind::mismatch, 3, 0, alphabet},
                                 {Kind::mismatch, 3, 1, alphabet},
                                 {Kind::mismatch, 4, 2, alphabet},
                                 {Kind::weighted_degree, 1},
                                 {Kind::weighted_degree, 5}};
  Team team(1);
  for (const SubstringRule& rule : rules) {
    describe_case("rule " + std::to_string(&rule - rules));
    const Vocabulary vocabulary(rule, known.sequences(), team);
    const FeatureTable left = vocabulary.features(queries.sequences(), team);
    const FeatureTable right = vocabulary.features(known.sequences(), team);
    for (Index q = 0; q < queries.sequences().size(); ++q) {
      const Text x = queries.sequences()[q];
      const std::vector<double> features = dense_row(left, q);
      CHECK_NEAR(dot(features, features), kernel_value(rule, x, x), 1e-10);
      for (Index r = 0; r < known.sequences().size(); ++r) {
        const Text z = known.sequences()[r];
        CHECK_NEAR(dot(features, dense_row(right, r)), kernel_value(rule, x, z), 1e-10);
      }
    }
  }
}

// A cell is a word of order + 1 letters and, in a positional chain, the place where it begins.
std::vector<double> transitions(Text text, Index order, Index positions) {
  std::vector<double> counts;
  for (Index at = 0; at < std::max<Index>(positions, 1); ++at) {
    const Text part =
        positions == 0 ? text : text.substr(std::min(at, std::ssize(text)), order + 1);
    for (const std::u32string& word : all_words(kAlphabet, order + 1)) {
      counts.push_back(occurrences(word, part, 0));
    }
  }
  return counts;
}

void check_chain(Index order, Index positions, const Sequences& strings) {
  describe_case("order " + std::to_string(order) + ", positions " + std::to_string(positions));
  Team team(1);
  Random random(4);
  const MarkovChain chain(std::u32string(kAlphabet), order, positions);
  const std::vector<double> weights = random.uniforms(strings.size(), 0, 2);
  std::vector<double> unexplained = chain.count(strings, weights, team);
  const std::vector<double> expected = random.uniforms(std::ssize(unexplained), 0.1, 2);
  const FeatureTable table = chain.scores(strings, expected, team);
  for (Index row = 0; row < strings.size(); ++row) {
    const std::vector<double> seen = transitions(strings[row], order, positions);
    const std::vector<double> scores = dense_row(table, row);
    CHECK(seen.size() == scores.size());
    for (std::size_t cell = 0; cell < seen.size(); ++cell) {
      const auto in_context = [first = cell / 3 * 3](const std::vector<double>& by_cell) {
        return by_cell.at(first) + by_cell.at(first + 1) + by_cell.at(first + 2);
      };
      const double surplus = seen[cell] - in_context(seen) * expected[cell] / in_context(expected);
      CHECK_NEAR(scores[cell], surplus / std::sqrt(expected[cell]), 1e-12);
      unexplained[cell] -= weights[row] * seen[cell];
    }
  }
  CHECK_NEAR(dot(unexplained, unexplained), 0, 1e-20);
}

TEST(string_fisher_scores_follow_their_formula) {
  constexpr Index kLongest = 12;
  const Strings strings(kLongest, 3);
  for (const Index order : {0, 1, 2}) {
    check_chain(order, 0, strings.sequences());
    check_chain(order, kLongest - order, strings.sequences());
  }
  CHECK(throws<std::invalid_argument>([&] { check_chain(1, kLongest - 2, strings.sequences()); }));
}

}  // namespace
}  // namespace svmcore::tests
