#pragma once

#include "cluster/messages.hpp"
#include "smo/local_rows.hpp"

namespace svmcore {

// The part of a problem that one worker holds: LocalRows on some of its rows, whose sums also
// follow the coefficients of guests, the rows that moved on other workers.
class ShardRows {
 public:
  // Members of the store.
  struct Visitors {
    Indices guests;
    Doubles coefficients;  // new ones, by guest
    Indices anchors;       // own rows or guests
  };

  // All guests start at zero.
  ShardRows(KernelStore& store, const Opening& opening, Team& team);

  // `offered` gets the members whose features the leader will need for its tiles, some twice.
  Reply take_steps(Order order, const Visitors& visitors, std::vector<Index>& offered);

  // The members whose features this problem may still read as those of sources.
  std::vector<Index> sources() const { return sums_.sources(); }

 private:
  std::vector<Index> own_variables(Indices positions) const;
  void apply(const Order& order, const Visitors& visitors);
  Survey survey(Query query, const Order& order, Indices anchors, std::vector<Index>& offered);

  KernelStore& store_;
  std::vector<Index> members_;    // by row, as the store has arranged them
  std::vector<Index> positions_;  // by variable, in the opening
  std::vector<Index> variable_at_;
  std::vector<Index> numbers_;  // by variable, in the whole problem
  Problem part_;
  RunningSums sums_;
  LocalRows rows_;
  Index guests_ = 0;
};

// A tile's rows get a plan of their own: a shard's leaves out the columns that do not vary in it,
// and so cannot compare two rows from elsewhere.
void fill_tile_of(Inputs inputs, Indices rows, Expression expression, Precision precision,
                  Tile& tile, Team& team);

InnerResult solve_job(const TileJob& job, Tile& tile, Team& team);

}  // namespace svmcore
