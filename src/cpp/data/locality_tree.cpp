#include "data/locality_tree.hpp"

#include "data/box.hpp"

namespace svmcore {
namespace {

constexpr Index kLeafRows = 96;
constexpr Index kSampleRows = 128;
constexpr Index kParallelRows = 2048;
constexpr std::uint8_t kDeepest = 200;
constexpr std::uint8_t kInsideLeaf = 255;

struct Builder {
  const Axes& axes;
  Team& team;
  std::vector<Index> rows;
  std::vector<Index> members;
  std::vector<std::uint8_t>& depth;

  // The widest feature of a sample, and its middle. A sample also keeps outliers from steering.
  std::pair<Index, double> choose_cut(Index begin, Index end) const {
    Box box(axes.size());
    std::vector<double> point(axes.size());
    for (const Index row : evenly_spaced(Indices(rows).subspan(begin, end - begin), kSampleRows)) {
      axes.read(row, point.data());
      box.include(point.data());
    }
    const auto width = [&](Index k) { return box.high[k] - box.low[k]; };
    Index widest = 0;
    for (Index k = 1; k < axes.size(); ++k) {
      if (width(k) > width(widest)) widest = k;
    }
    return {widest, box.low[widest] / 2 + box.high[widest] / 2};
  }

  Index partition(Index begin, Index end, Index column, double middle) {
    std::vector<double> values(end - begin);
    team.split(end - begin, 20, 1, [&](Index first, Index last) {
      axes.read_axis(column, Indices(rows).subspan(begin + first, last - first), &values[first]);
    });
    Index boundary = begin;
    for (Index k = begin; k < end; ++k) {
      // Swapping always, without a branch, moves a row of the right part within the right part.
      std::swap(rows[k], rows[boundary]);
      std::swap(members[k], members[boundary]);
      boundary += values[k - begin] < middle ? 1 : 0;
    }
    return boundary;
  }

  void build(Index begin, Index end, std::uint8_t level) {
    if (end - begin <= kLeafRows || level == kDeepest) return;
    const auto [column, middle] = choose_cut(begin, end);
    Index boundary = partition(begin, end, column, middle);
    if (boundary == begin || boundary == end) boundary = (begin + end) / 2;
    depth[boundary] = level;
    const auto build_half = [&](Index half) {
      build(half == 0 ? begin : boundary, half == 0 ? boundary : end, level + 1);
    };
    if (end - begin >= kParallelRows) {
      team.run(2, build_half);
    } else {
      build_half(0);
      build_half(1);
    }
  }
};

// `between[k]` is the depth at which the tree separates items k - 1 and k.
void cut_range(const std::vector<std::uint8_t>& between, Index begin, Index end, Index longest,
               std::vector<Index>& boundaries) {
  if (end - begin <= longest) {
    // A sliver joins the run before it: a run has a fixed cost that a sliver would not repay.
    const Index count = std::ssize(boundaries);
    const bool sliver = count > 1 && end - boundaries[count - 2] <= longest / 4;
    if (sliver) boundaries.pop_back();
    boundaries.push_back(end);
    return;
  }
  const Index middle = LocalityTree::middle(between, begin, end);
  cut_range(between, begin, middle, longest, boundaries);
  cut_range(between, middle, end, longest, boundaries);
}

}  // namespace

LocalityTree::LocalityTree(const Axes& axes, Indices rows, Team& team)
    : leaf_of_(rows.size()), rank_(rows.size()) {
  const Index count = std::ssize(rows);
  std::vector<std::uint8_t> depth_by_rank(count, kInsideLeaf);
  Builder builder{axes, team, {rows.begin(), rows.end()}, index_range(0, count), depth_by_rank};
  builder.build(0, count, 0);
  for (Index rank = 0; rank < count; ++rank) {
    rank_[builder.members[rank]] = rank;
    if (rank == 0 || depth_by_rank[rank] != kInsideLeaf) depth_.push_back(depth_by_rank[rank]);
    leaf_of_[rank] = static_cast<std::uint32_t>(depth_.size() - 1);
  }
}

std::vector<Index> LocalityTree::order() const {
  std::vector<Index> members(rank_.size());
  for (Index member = 0; member < std::ssize(rank_); ++member) members[rank_[member]] = member;
  return members;
}

std::vector<Index> LocalityTree::cut(Indices ranks, Index longest) const {
  std::vector<Index> boundaries{0};
  if (ranks.empty()) return boundaries;
  if (std::ssize(ranks) <= longest) return {0, std::ssize(ranks)};
  cut_range(partings(ranks), 0, std::ssize(ranks), longest, boundaries);
  return boundaries;
}

std::vector<std::uint8_t> LocalityTree::partings(Indices ranks) const {
  std::vector<std::uint8_t> between(ranks.size(), kInsideLeaf);
  for (Index k = 1; k < std::ssize(ranks); ++k) {
    for (Index leaf = Index{leaf_of_[ranks[k - 1]]} + 1; leaf <= leaf_of_[ranks[k]]; ++leaf) {
      between[k] = std::min(between[k], depth_[leaf]);
    }
  }
  return between;
}

Index LocalityTree::middle(const std::vector<std::uint8_t>& partings, Index begin, Index end) {
  const auto inner = std::span(partings).subspan(begin + 1, end - begin - 1);
  std::uint8_t shallowest = kInsideLeaf;
  for (const std::uint8_t depth : inner) shallowest = std::min(shallowest, depth);
  if (shallowest == kInsideLeaf) return (begin + end) / 2;
  return begin + 1 + (std::ranges::find(inner, shallowest) - inner.begin());
}

}  // namespace svmcore
