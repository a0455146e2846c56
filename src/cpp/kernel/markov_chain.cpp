#include "kernel/markov_chain.hpp"

#include <algorithm>
#include <cmath>

namespace svmcore {

MarkovChain::MarkovChain(std::u32string alphabet, Index order, Index positions)
    : alphabet_(std::move(alphabet)), order_(order), positions_(positions) {
  require(!alphabet_.empty() && order >= 0 && positions >= 0, "a Markov chain needs letters");
  const auto letters = static_cast<double>(alphabet_.size());
  const double per_position = std::pow(letters, static_cast<double>(order) + 1);
  require(per_position * (static_cast<double>(positions) + 1) < 0x1p40,
          "the Markov chain has too many parameters");
  cells_per_position_ = std::llround(per_position);
  cells_ = cells_per_position_ * std::max<Index>(positions, 1);
}

std::vector<Index> MarkovChain::cells_of(Text text) const {
  require(positions_ == 0 || std::ssize(text) - order_ <= positions_,
          "a string is longer than the positional Markov chain");
  std::vector<Index> cells;
  Index cell = 0;
  Index known_in_a_row = 0;
  for (Index at = 0; at < std::ssize(text); ++at) {
    const auto found = std::ranges::lower_bound(alphabet_, text[at]);
    if (found == alphabet_.end() || *found != text[at]) {
      known_in_a_row = 0;
      continue;
    }
    cell = (cell * std::ssize(alphabet_) + (found - alphabet_.begin())) % cells_per_position_;
    if (++known_in_a_row <= order_) continue;
    cells.push_back(positions_ == 0 ? cell : cell + (at - order_) * cells_per_position_);
  }
  return cells;
}

std::vector<double> MarkovChain::count(const Sequences& strings, Doubles weights,
                                       Team& team) const {
  require(std::ssize(weights) == strings.size(), "there must be one weight for each string");
  std::vector<double> counts(cells_, 0.0);
  for (Index row = 0; row < strings.size(); ++row) {
    team.checkpoint();
    for (const Index cell : cells_of(strings[row])) counts[cell] += weights[row];
  }
  return counts;
}

FeatureTable MarkovChain::scores(const Sequences& strings, Doubles expected, Team& team) const {
  require(std::ssize(expected) == cells_, "the Markov chain has the wrong number of parameters");
  const Index letters = std::ssize(alphabet_);
  FeatureTable table{.columns = cells_};
  for (Index row = 0; row < strings.size(); ++row) {
    team.checkpoint();
    std::vector<Index> cells = cells_of(strings[row]);
    std::ranges::sort(cells);
    for (auto next = cells.begin(); next != cells.end();) {
      const Index first = *next - *next % letters;
      const Doubles context = expected.subspan(first, letters);
      const auto visits = std::lower_bound(next, cells.end(), first + letters) - next;
      const double ratio =
          static_cast<double>(visits) / std::accumulate(context.begin(), context.end(), 0.0);
      for (Index cell = first; cell < first + letters; ++cell) {
        double seen = 0;
        for (; next != cells.end() && *next == cell; ++next) seen += 1;
        table.add(cell, (seen - ratio * expected[cell]) / std::sqrt(expected[cell]));
      }
    }
    table.end_row();
  }
  return table;
}

}  // namespace svmcore
