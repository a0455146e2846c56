#pragma once

#include "smo/noise.hpp"

namespace svmcore {

// Rows that keep the variables too, and run whole rounds by themselves: they choose the tiles,
// solve them, shrink, and update the gradients. The outer loop still decides how deep and how long.
class OwnRounds {
 public:
  struct Order {
    double tile_gap;
    Index steps_left;  // for all tiles together
    bool shrinks;
    Deadline deadline;
  };
  struct Outcome {
    Index steps = 0;
    Index moved = 0;  // variables
    Noise::Change change;
    TileScales scales;
  };

  OwnRounds() = default;
  OwnRounds(const OwnRounds&) = delete;
  OwnRounds& operator=(const OwnRounds&) = delete;
  virtual ~OwnRounds() = default;

  virtual bool one_tile_holds_all() = 0;  // of the active rows
  virtual Outcome run(const Order& order) = 0;
  // Of all variables. Fetching them is a long message, so it is left for audits and the end.
  virtual Doubles values() = 0;
};

}  // namespace svmcore
