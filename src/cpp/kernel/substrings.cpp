#include "kernel/substrings.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace svmcore {
namespace {

constexpr unsigned kLetterBits = 21;
constexpr Index kRoot = Index{1} << 42U;  // above all other nodes
constexpr Index kNodesPerCheckpoint = 1 << 16;

std::uint64_t child(Index node, char32_t letter) {
  return static_cast<std::uint64_t>(node) << kLetterBits | letter;
}

// A Numbering, continued for the keys that it lacks without being changed.
class Extension {
 public:
  explicit Extension(const Numbering& known) : known_(known) {}

  Index insert(std::uint64_t key) {
    const Index number = known_.find(key);
    return number >= 0 ? number : known_.size() + unknown_.insert(key);
  }

 private:
  const Numbering& known_;
  Numbering unknown_;
};

// Calls add(word's number, value) for each occurrence of a feature in a string.
template <class Nodes, class Add>
class Walker {
 public:
  Walker(const SubstringRule& rule, Nodes& prefixes, Nodes& words, Add add, Team& team)
      : rule_(rule), prefixes_(prefixes), words_(words), add_(add), team_(team) {}

  void walk(Text text) {
    team_.checkpoint();
    for (Index at = 0; at <= std::ssize(text) - rule_.length; ++at) {
      add_neighbours(text.substr(at, rule_.length), kRoot, rule_.mismatches);
    }
  }

 private:
  // Prefixes count too: a long word has very many, and some lead to no word at all.
  Index visit(Nodes& nodes, Index parent, char32_t letter) {
    if (++visits_ % kNodesPerCheckpoint == 0) team_.checkpoint();
    return nodes.insert(child(parent, letter));
  }

  Index add_word(Index node, char32_t letter, double value) {
    const Index word = visit(words_, node, letter);
    add_(word, value);
    return word;
  }

  // The words that continue `node` with `rest`, but for at most `budget` changed letters.
  void add_neighbours(Text rest, Index node, Index budget) {  // NOLINT(misc-no-recursion)
    const bool any_letter = rule_.kind == SubstringRule::Kind::spectrum;
    for (; !rest.empty(); rest.remove_prefix(1)) {
      const auto step = [&](char32_t letter) {
        return rest.size() == 1 ? add_word(node, letter, 1) : visit(prefixes_, node, letter);
      };
      if (budget > 0) {
        for (const char32_t letter : rule_.alphabet) {
          if (letter != rest[0]) add_neighbours(rest.substr(1), step(letter), budget - 1);
        }
      }
      if (!any_letter && rule_.alphabet.find(rest[0]) == Text::npos) return;
      node = step(rest[0]);
    }
  }

  const SubstringRule& rule_;
  Nodes& prefixes_;
  Nodes& words_;
  Add add_;
  Team& team_;
  Index visits_ = 0;
};

// Calls add(word's number, its length) for the words that begin at one position of a string.
template <class Nodes, class Add>
void for_each_head(Text text, Index position, Index degree, Nodes& words, Add add) {
  if (position >= std::ssize(text)) return;
  Index node = kRoot;
  Index length = 0;
  for (const char32_t letter : text.substr(position, degree)) {
    node = words(child(node, letter));
    if (node < 0) return;
    add(node, ++length);
  }
}

}  // namespace

// Each position has a trie of its own, which stays in the processor's cache while all strings pass.
void Vocabulary::number_by_position(const Sequences& references, Team& team) {
  for (Index row = 0; row < references.size(); ++row)
    by_position_.resize(std::max(by_position_.size(), references[row].size()));
  for (Index at = 0; at < std::ssize(by_position_); ++at) {
    team.checkpoint();
    const auto insert = [&](std::uint64_t key) { return by_position_[at].insert(key); };
    for (Index row = 0; row < references.size(); ++row)
      for_each_head(references[row], at, rule_.length, insert, [](Index, Index) {});
  }
}

// A word is numbered after its prefix, so each row's columns rise as they are found.
FeatureTable Vocabulary::features_by_position(const Sequences& strings, Team& team) const {
  constexpr Index kPositionsAtOnce = 8;
  const auto degree = static_cast<double>(rule_.length);
  std::vector<double> squares{0};  // by length
  FeatureTable table;
  std::vector<double> unknown(strings.size(), 0.0);
  for (Index row = 0; row < strings.size(); ++row) {
    Index entries = 1;
    for (Index length = 1, places = std::ssize(strings[row]); length <= rule_.length && places > 0;
         ++length, --places) {
      if (length == std::ssize(squares))
        squares.push_back(2 * (degree - static_cast<double>(length) + 1) / (degree * (degree + 1)));
      entries += places;
    }
    table.starts.push_back(table.starts.back() + entries);
  }
  std::vector<double> roots(squares.size());
  std::ranges::transform(squares, roots.begin(), [](double square) { return std::sqrt(square); });
  table.values.resize(table.starts.back());
  table.indices.resize(table.starts.back());
  std::vector<Index> ends(table.starts.begin(), table.starts.end() - 1);

  std::vector<Index> first_columns{0};
  for (const Numbering& words : by_position_)
    first_columns.push_back(first_columns.back() + words.size());
  const Numbering none;
  Index longest = 0;
  for (Index row = 0; row < strings.size(); ++row)
    longest = std::max(longest, std::ssize(strings[row]));
  for (Index first = 0; first < longest; first += kPositionsAtOnce) {
    team.checkpoint();
    for (Index row = 0; row < strings.size(); ++row) {
      const Text text = strings[row];
      for (Index at = first; at < std::min(first + kPositionsAtOnce, std::ssize(text)); ++at) {
        const Numbering& words = at < std::ssize(by_position_) ? by_position_[at] : none;
        const auto find = [&](std::uint64_t key) { return words.find(key); };
        Index known = 0;
        for_each_head(text, at, rule_.length, find, [&](Index word, Index length) {
          table.indices[ends[row]] = first_columns[at] + word;
          table.values[ends[row]++] = roots[known = length];
        });
        while (++known <= std::min(rule_.length, std::ssize(text) - at))
          unknown[row] += squares[known];
      }
    }
  }
  table.columns = first_columns.back() + 1;
  Index kept = 0;
  for (Index row = 0; row < strings.size(); ++row) {
    if (unknown[row] > 0) {
      table.indices[ends[row]] = table.columns - 1;
      table.values[ends[row]++] = std::sqrt(unknown[row]);
    }
    for (Index at = std::exchange(table.starts[row], kept); at < ends[row]; ++at, ++kept) {
      table.indices[kept] = table.indices[at];
      table.values[kept] = table.values[at];
    }
  }
  table.starts.back() = kept;
  table.indices.resize(kept);
  table.values.resize(kept);
  return table;
}

Vocabulary::Vocabulary(SubstringRule rule, const Sequences& references, Team& team)
    : rule_(std::move(rule)) {
  require(rule_.length > 0 && rule_.mismatches >= 0, "a word needs at least one letter");
  if (rule_.kind == SubstringRule::Kind::weighted_degree) {
    number_by_position(references, team);
    return;
  }
  Walker walker(rule_, prefixes_, words_, [](Index, double) {}, team);
  for (Index row = 0; row < references.size(); ++row) walker.walk(references[row]);
}

FeatureTable Vocabulary::features(const Sequences& strings, Team& team) const {
  if (rule_.kind == SubstringRule::Kind::weighted_degree)
    return features_by_position(strings, team);
  FeatureTable table{.columns = words_.size() + 1};
  std::vector<std::pair<Index, double>> entries;
  for (Index row = 0; row < strings.size(); ++row) {
    Extension prefixes(prefixes_);
    Extension words(words_);
    Numbering places;
    entries.clear();
    const auto add = [&](Index word, double value) {
      const Index place = places.insert(word);
      if (place == std::ssize(entries)) entries.emplace_back(word, 0);
      entries[place].second += value;
    };
    Walker(rule_, prefixes, words, add, team).walk(strings[row]);

    std::ranges::sort(entries);
    double unknown = 0;
    for (const auto& [word, value] : entries) {
      if (word < words_.size()) {
        table.add(word, value);
      } else {
        unknown += value * value;
      }
    }
    if (unknown > 0) table.add(words_.size(), std::sqrt(unknown));
    table.end_row();
  }
  return table;
}

}  // namespace svmcore
