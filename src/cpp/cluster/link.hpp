#pragma once

#include "product/product.hpp"

namespace svmcore {

// The leader's way to the shards. Whoever implements it moves the bytes, and the rows of features
// that belong with them. Rows are named by their members in the whole training set.
class Link {
 public:
  // Rows whose coefficients have changed. A shard need not hear of a term below `negligible`.
  struct Moves {
    std::vector<Index> members;  // distinct
    std::vector<double> before;
    std::vector<double> after;
    double negligible = 0;
  };
  struct Answers {
    std::vector<std::string> replies;  // by shard
    std::vector<double> reached;       // by shard: the share of the moves that it was told of
  };
  // The decision function so far has these coefficients divided by `unit`.
  struct Standing {
    double unit;
    double intercept;
    double gap;
  };

  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  // Another problem begins, with these coefficients.
  virtual void begin(Index function, Indices members, Doubles coefficients) = 0;
  virtual void note(const Standing& standing) = 0;

  // One round trip. `orders` is by shard, and empty for those that take no part.
  virtual Answers step(std::vector<std::string> orders, const Moves& moves, Indices anchors) = 0;

  // [anchor][shard]: how the rows around each anchor, this share of all, are divided. Empty if the
  // rows were not sharded by place.
  virtual std::vector<double> shares_around(Indices anchors, double share_of_rows) = 0;

  virtual void fill_tile(Indices members, Precision precision, Tile& tile, Team& team) = 0;
  // One round trip, in which the workers share these packed TileJobs.
  virtual std::vector<std::string> solve_tiles(std::vector<std::string> jobs,
                                               const std::vector<std::vector<Index>>& members) = 0;
};

}  // namespace svmcore
