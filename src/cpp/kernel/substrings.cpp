#include "kernel/substrings.hpp"

#include <algorithm>
#include <cmath>

namespace svmcore {
namespace {

constexpr unsigned kLetterBits = 21;
// Roots are numbered from here, above all other nodes: one for each position, if those matter.
constexpr Index kRoot = Index{1} << 42U;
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
    if (rule_.kind == SubstringRule::Kind::weighted_degree) {
      for (Index at = 0; at < std::ssize(text); ++at) add_heads(text.substr(at, rule_.length), at);
      return;
    }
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

  void add_heads(Text window, Index position) {
    const auto degree = static_cast<double>(rule_.length);
    double remaining = degree;
    Index node = kRoot + position;
    for (const char32_t letter : window) {
      node = add_word(node, letter, std::sqrt(2 * remaining / (degree * (degree + 1))));
      remaining -= 1;
    }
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

}  // namespace

Vocabulary::Vocabulary(SubstringRule rule, const Sequences& references, Team& team)
    : rule_(std::move(rule)) {
  require(rule_.length > 0 && rule_.mismatches >= 0, "a word needs at least one letter");
  Walker walker(rule_, prefixes_, words_, [](Index, double) {}, team);
  for (Index row = 0; row < references.size(); ++row) walker.walk(references[row]);
}

FeatureTable Vocabulary::features(const Sequences& strings, Team& team) const {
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
