#include "smo/moves.hpp"

namespace svmcore {
namespace {

// Each loop does little, so that many of its scattered reads are under way at once.
Moves adopt_result(const Problem& problem, const WorkingSet& set, Doubles solved,
                   std::span<double> values) {
  std::vector<Index> moved(set.variables.size());
  Index count = 0;
  for (Index k = 0; k < std::ssize(moved); ++k) {
    moved[count] = k;
    count += solved[k] != values[set.variables[k]] ? 1 : 0;
  }
  moved.resize(count);

  Moves moves{.variables = take(set.variables, moved),
              .after = take(solved, moved),
              .gradients = take(set.gradients, moved)};
  moves.before = take(values, moves.variables);
  const std::vector<double> lower = take(problem.lower, moves.variables);
  const std::vector<double> upper = take(problem.upper, moves.variables);
  for (Index k = 0; k < count; ++k) {
    const auto is_free = [&](double value) { return value > lower[k] && value < upper[k] ? 1 : 0; };
    const Index was = is_free(moves.before[k]);
    const Index is = is_free(moves.after[k]);
    moves.were_free += was;
    moves.are_free += is;
    moves.settled += was + is == 0 ? 1 : 0;
    moves.change.add_move(moves.before[k], moves.after[k]);
    values[moves.variables[k]] = moves.after[k];
  }
  return moves;
}

void append(Moves& all, const Moves& more) {
  all.variables.insert(all.variables.end(), more.variables.begin(), more.variables.end());
  for (const auto list : {&Moves::before, &Moves::after, &Moves::gradients})
    (all.*list).insert((all.*list).end(), (more.*list).begin(), (more.*list).end());
  all.were_free += more.were_free;
  all.are_free += more.are_free;
  all.settled += more.settled;
  all.change.add(more.change);
}

}  // namespace

Moves adopt_results(const Problem& problem, std::span<const WorkingSet> sets,
                    std::span<const InnerResult> results, std::span<double> values, Team& team) {
  std::vector<Moves> parts(sets.size());
  team.run(std::ssize(sets),
           [&](Index k) { parts[k] = adopt_result(problem, sets[k], results[k].values, values); });
  for (const Moves& part : std::span(parts).subspan(1)) append(parts[0], part);
  return std::move(parts[0]);
}

}  // namespace svmcore
