#pragma once

#include "smo/rows.hpp"
#include "smo/running_sums.hpp"

namespace svmcore {

// The seam, for rows that are in this process's memory.
class LocalRows final : public Rows {
 public:
  // `sums` must hold the coefficients that `values` gives.
  LocalRows(const Problem& problem, std::vector<double> values, RunningSums& sums, Team& team);

  Survey survey(const Query& query) override;
  // The same, with anchors that are members of the store. They need not be among these rows.
  // With `shares`, each anchor gets only its share of the neighbours and of their candidates.
  Survey survey(const Query& query, Indices anchors, Doubles shares = {});
  bool has_neighbourhoods() override { return sums_.has_neighbourhoods(); }
  bool has_samples() override { return true; }
  void fill_tile(Indices variables, Tile& tile) override;
  Resources resources() override;
  void fill_block(Indices variables, Indices others, Tile& block) override;
  void apply(Indices variables, Doubles values) override;
  Index active_rows() override { return std::ssize(sums_.active()); }
  double relative_cost() override { return sums_.relative_cost(); }
  void shrink(const Extremes& extremes, double slack, Indices pinned) override;
  bool restore() override;
  double seconds_to_restore() override { return sums_.seconds_to_restore(); }
  Extremes audit(const Extremes& extremes, double tolerance) override;
  Precision precision() override { return sums_.precision(); }
  void use_float64() override;
  std::vector<double> kernel_sums() override;

 private:
  // What to add to an active row's sum to get the gradient of its best variable to raise, or to
  // lower. Infinite where it has none, so that selection needs no branches.
  struct Offsets {
    std::vector<double> rise;
    std::vector<double> fall;
  };

  struct Among {
    const std::vector<Index>* positions;
    Index count;  // the most candidates in each list
  };

  void refresh(Index position);
  void refresh_all();
  std::vector<Index> rows_of(Indices variables);
  std::vector<Index> members_of(Indices variables) const;
  Candidate candidate_at(Index position, int group, bool rising) const;
  Violators local_pairs(Index count) const;
  std::vector<std::vector<Index>> neighbourhoods(Indices anchors, Index size, Doubles shares);
  std::vector<Candidate> worst_violators(int group, bool rising, Index count,
                                         const std::vector<Index>* among) const;
  std::vector<Violators> violators_among(std::span<const Among> sets) const;
  std::vector<double> gradients_of(Indices variables) const;
  double safety(Index position, const std::array<double, 2>& levels) const;

  const Problem& problem_;
  std::vector<double> values_;
  RunningSums& sums_;
  Team& team_;
  std::vector<Offsets> offsets_;  // by group
  std::vector<bool> listed_;      // by row; all false outside rows_of
  Audit audit_;
};

}  // namespace svmcore
