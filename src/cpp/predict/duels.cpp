#include "predict/duels.hpp"

#include "predict/rough_errors.hpp"

namespace svmcore {
namespace {

constexpr Index kVectorsPerPrototype = 14;
constexpr Index kFewestPrototypes = 4;
constexpr Index kMostChallenges = 4;
constexpr double kUsualChallenges = 1.5;
// Fewer queries leave most lanes of a vector idle, and are better off among those of other classes.
constexpr Index kFewestQueries = 5;

std::vector<std::vector<Index>> prototypes_by_class(const Support& support) {
  std::vector<std::vector<Index>> members(support.masses().size());
  for (Index v = 0; v < support.size(); ++v) members[support.class_of(v)].push_back(v);
  for (std::vector<Index>& own : members)
    own = evenly_spaced(own, std::max(std::ssize(own) / kVectorsPerPrototype, kFewestPrototypes));
  return members;
}

}  // namespace

Duels::Duels(const Support& support, const Scheme& scheme, Team& team)
    : support_(support),
      classes_(scheme.classes()),
      functions_(scheme.functions()),
      parts_(classes_ * classes_, nullptr),
      prototypes_of_(prototypes_by_class(support)),
      prototypes_(prototypes()),
      offsets_(classes_, 0.0) {
  for (Index function = 0; function < functions_; ++function) {
    const std::span<const Part> pair = scheme.parts_of(function);
    for (const int side : {0, 1})
      parts_[pair[side].classes.begin * classes_ + pair[1 - side].classes.begin] = &pair[side];
  }
  require(std::ranges::count(parts_, nullptr) == classes_, "a vote needs every pair of classes");
  challenges_.reserve(classes_);
  for (Index c = 0; c < classes_; ++c) challenges_.push_back(challenge_of(c));

  std::vector<Index> rows;
  for (const std::vector<Index>& own : prototypes_of_)
    for (const Index v : own) rows.push_back(support.row(v));
  std::vector<double> own_mean(support.inputs()[0].matrix.rows, 0.0);
  std::vector<Index> class_of_row(own_mean.size(), 0);
  for (Index v = 0; v < support.size(); ++v) class_of_row[support.row(v)] = support.class_of(v);
  prototypes_.evaluate<float>(
      support.inputs(), rows, classes_, RoughErrors::negligible(support), team,
      [&](const Points<float>& batch, const double* values, Index stride) {
        for (Index q = 0; q < batch.size(); ++q)
          own_mean[batch.rows[q]] = values[class_of_row[batch.rows[q]] * stride + q];
      });
  for (Index c = 0; c < classes_; ++c) {
    const auto count = static_cast<double>(prototypes_of_[c].size());
    for (const Index v : prototypes_of_[c]) offsets_[c] += own_mean[support.row(v)] / count / 2;
  }
}

Expansion Duels::prototypes() const {
  std::vector<Index> vectors;
  for (const std::vector<Index>& own : prototypes_of_)
    vectors.insert(vectors.end(), own.begin(), own.end());
  return {support_, std::move(vectors), [&](Index own) {
            const double share = 1 / static_cast<double>(prototypes_of_[own].size());
            return std::vector<Expansion::Share>{{own, [share](Index) { return share; }}};
          }};
}

Expansion Duels::challenge_of(Index champion) const {
  std::vector<Index> vectors = index_range(0, support_.size());
  std::erase_if(vectors, [&](Index v) {
    const Index own = support_.class_of(v);
    return own != champion && support_.coefficient(part_of(own, champion).slot, v) == 0;
  });
  return {support_, std::move(vectors), [&](Index own) {
            std::vector<Expansion::Share> shares;
            for (Index rival = 0; rival < classes_; ++rival) {
              if (rival == champion || (own != champion && own != rival)) continue;
              const Index slot = part_of(own, own == champion ? rival : champion).slot;
              shares.push_back(
                  {rival, [this, slot](Index v) { return support_.coefficient(slot, v); }});
            }
            RoughErrors::add_share(support_, classes_ + own, shares);
            return shares;
          }};
}

double Duels::cycles() const {
  double sum = 0;
  for (const Expansion& challenge : challenges_) sum += challenge.cycles();
  return prototypes_.cycles() + kUsualChallenges * sum / static_cast<double>(classes_);
}

// The class whose prototypes' mean lies nearest in the kernel's space.
void Duels::guess(const Inputs& queries, Indices picked, Index* champions, Team& team) const {
  const auto choose = [&](const Points<float>& batch, const double* values, Index stride) {
    for (Index q = 0; q < batch.size(); ++q) {
      const auto score = [&](Index c) { return values[c * stride + q] - offsets_[c]; };
      Index best = 0;
      for (Index c = 1; c < classes_; ++c) best = score(c) > score(best) ? c : best;
      champions[batch.rows[q]] = best;
    }
  };
  prototypes_.evaluate<float>(queries, picked, classes_, RoughErrors::negligible(support_), team,
                              choose);
}

// A query keeps its champion if that is sure to win.
void Duels::challenge(Index champion, const Inputs& queries, Indices picked, Doubles intercepts,
                      double* out, Index* champions, Team& team) const {
  const auto judge = [&](const Points<float>& batch, const double* values, Index stride) {
    RoughErrors bounds(support_, team);
    for (Index q = 0; q < batch.size(); ++q) {
      const Doubles errors = bounds.of(batch, q, values + classes_ * stride + q, stride);
      Index next = champion;
      double clearest = 0;
      for (Index rival = 0; rival < classes_; ++rival) {
        if (rival == champion) continue;
        const Part& part = part_of(champion, rival);
        const double lead = (values[rival * stride + q] + intercepts[part.function]) *
                            static_cast<double>(part.sign);
        if (lead > errors[champion] + errors[rival]) continue;
        if (next == champion) next = kUnsure;
        if (lead < clearest) std::tie(next, clearest) = std::pair(rival, lead);
      }
      champions[batch.rows[q]] = next;
      if (next != champion) continue;
      double* sums = out + batch.rows[q] * functions_;
      std::fill_n(sums, functions_, 0.0);
      for (Index rival = 0; rival < classes_; ++rival) {
        if (rival != champion) sums[part_of(champion, rival).function] = values[rival * stride + q];
      }
    }
  };
  challenges_[champion].evaluate<float>(queries, picked, 2 * classes_,
                                        RoughErrors::negligible(support_), team, judge);
}

std::vector<Index> Duels::settle(const Inputs& queries, Indices picked, Doubles intercepts,
                                 double* out, Team& team) const {
  std::vector<Index> champions(queries[0].matrix.rows);
  guess(queries, picked, champions.data(), team);
  std::vector<Index> open(picked.begin(), picked.end());
  std::vector<Index> left;
  for (Index round = 0; round < kMostChallenges; ++round) {
    std::vector<std::vector<Index>> groups(classes_);
    for (const Index query : open) groups[champions[query]].push_back(query);
    for (std::vector<Index>& group : groups) {
      if (std::ssize(group) >= kFewestQueries) continue;
      left.insert(left.end(), group.begin(), group.end());
      group.clear();
    }
    team.run(classes_, [&](Index c) {
      challenge(c, queries, groups[c], intercepts, out, champions.data(), team);
    });
    open.clear();
    Index tried = 0;
    for (Index c = 0; c < classes_; ++c) {
      tried += std::ssize(groups[c]);
      for (const Index query : groups[c]) {
        if (champions[query] != c) (champions[query] == kUnsure ? left : open).push_back(query);
      }
    }
    if (round > 0 && 2 * std::ssize(open) > tried) break;
  }
  left.insert(left.end(), open.begin(), open.end());
  return left;
}

}  // namespace svmcore
