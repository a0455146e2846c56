#pragma once

#include "cluster/link.hpp"
#include "cluster/messages.hpp"
#include "training/backend.hpp"

namespace svmcore {

// Where the members of a training set lie.
struct ShardMap {
  Index shards = 0;
  std::vector<Index> shard_of;  // by member. A shard numbers its own in the same order.
  bool has_neighbourhoods = false;
  bool by_place = false;  // whether a shard is spared the rows that are too far to matter
};

// The seam, for rows that are spread over shards. It runs on one of the workers, the *leader*.
//
// The loop makes several calls a round. They are put off and travel with the next survey, whose
// reply also brings the features for the next tile. So a round with one tile costs one round trip,
// and the leader solves that tile. A round with more costs two, and the workers share them.
class LeaderRows final : public Rows {
 public:
  LeaderRows(const ShardMap& map, const SubproblemStart& start, double tol, Link& link, Team& team);

  Survey survey(const Query& query) override;
  bool has_neighbourhoods() override { return map_.has_neighbourhoods; }
  bool has_samples() override { return true; }
  void fill_tile(Indices variables, Tile& tile) override;
  std::vector<InnerResult> solve_tiles(const TileRound& round, Team& team) override;
  void apply(Indices variables, Doubles values) override;
  Index active_rows() override;  // as of the last survey
  double relative_cost() override { return relative_cost_; }
  void shrink(const Extremes& extremes, double slack, Indices pinned) override;
  bool restore() override;
  double seconds_to_restore() override;  // as of the call before this one
  Extremes audit(const Extremes& extremes, double tolerance) override;
  Precision precision() override { return precision_; }
  void use_float64() override;
  std::vector<double> kernel_sums() override;

 private:
  struct Shard {
    Index number = 0;
    std::vector<Index> rows;  // of the problem
    Index active = 0;
    double share_of_worst = 0;  // how much of the worst violators it has lately had
    Order order;
    Reply reply;
  };

  std::vector<Index> members_of(Indices variables) const;
  Shard& shard_of(Index variable) { return shards_[shard_of_row_[problem_.row_of(variable)]]; }
  Index position_of(Index variable);
  void open(double tol);
  void exchange(Indices anchors = {});
  void ask(const Query& query, Indices anchors);
  Survey merged(const Query& query);
  void follow_violators(const Violators& worst);

  const ShardMap& map_;
  const Problem& problem_;
  Indices members_;
  Link& link_;
  Team& team_;
  Precision precision_;
  std::vector<double> values_;
  std::vector<Shard> shards_;  // those with rows in this problem
  std::vector<Index> shard_of_row_;
  std::vector<Index> position_of_row_;  // in its shard's opening
  Link::Moves moves_;
  double left_out_;  // the most that the rows which a shard never hears of add to one of its sums
  double relative_cost_ = 1;
  double seconds_to_restore_ = 0;
};

}  // namespace svmcore
