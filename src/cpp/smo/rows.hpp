#pragma once

#include "smo/inner_solver.hpp"

namespace svmcore {

struct Candidate {
  Index variable;
  double gradient;
};

// The worst violators among some rows, in each group, the worst first.
struct Violators {
  std::array<std::vector<Candidate>, 2> rising;
  std::array<std::vector<Candidate>, 2> falling;

  Extremes extremes() const {
    Extremes ends;
    for (int group = 0; group < 2; ++group) {
      if (!rising[group].empty()) ends.lowest[group] = rising[group][0].gradient;
      if (!falling[group].empty()) ends.highest[group] = falling[group][0].gradient;
    }
    return ends;
  }

  // Shows the first of each list, then the second of each, and so on, while `visit` returns true.
  template <class Visit>
  void worst_first(Visit visit) const {
    for (Index rank = 0, offered = 1; offered > 0; ++rank) {
      offered = 0;
      for (const auto* lists : {&rising, &falling}) {
        for (const std::vector<Candidate>& list : *lists) {
          if (rank >= std::ssize(list)) continue;
          if (!visit(list[rank])) return;
          ++offered;
        }
      }
    }
  }
};

// A stretch of the active rows, taken in a fixed order that spreads every stretch evenly.
struct Sample {
  Index first = 0;
  Index size = 0;
};

struct Query {
  Index count = 0;             // the most candidates in each list for all active rows
  std::vector<Index> watched;  // variables whose gradients are wanted
  // Around each of these variables, the nearest active rows that no earlier anchor has taken.
  std::vector<Index> anchors;
  Index neighbours = 0;
  Index near_count = 0;  // the most candidates in each of their lists, and in the sample's
  Sample sample;
  Index local_pairs = 0;  // violating pairs of rows that lie close together, in each group
};

struct Survey {
  Violators worst;
  std::vector<Violators> near;  // by anchor
  Violators sampled;
  Violators local_pairs;  // the two lists of a group go together, rank by rank
  std::vector<double> watched_gradients;
};

// One round's disjoint working sets, each to be solved as if the others stood still.
struct TileRound {
  const Problem& problem;
  Doubles values;
  std::span<const WorkingSet> sets;
  const Extremes& extremes;
  std::vector<InnerLimits> limits;  // by set
};

class OwnRounds;

// The seam: all that the outer loop knows of the data. Whoever implements it keeps the features,
// the gradient, the active set and any cache. Until the end, no message grows with the rows.
// A method that takes long may throw Overdue, after which none is called again.
class Rows {
 public:
  Rows() = default;
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  virtual ~Rows() = default;

  // Null unless they run whole rounds by themselves.
  virtual OwnRounds* own_rounds() { return nullptr; }

  virtual Survey survey(const Query& query) = 0;
  // Whether a query may have anchors. If so, several threads may fill tiles at once.
  virtual bool has_neighbourhoods() = 0;
  // Whether a query may ask for a sample and, if there are neighbourhoods, for local pairs.
  virtual bool has_samples() { return false; }

  // The kernel matrix of the variables' rows, without D.
  virtual void fill_tile(Indices variables, Tile& tile) = 0;
  // The result of solve_tile for each set. By default the tiles are filled and solved in this
  // process, side by side. Rows that lie elsewhere can override this, and solve the tiles where
  // they are.
  virtual std::vector<InnerResult> solve_tiles(const TileRound& round, Team& team);

  // What ActiveSet may use. Rows that lie elsewhere offer no memory, and so never meet it.
  struct Resources {
    Index bytes = 0;
    double cycles_per_pair = 1;   // to apply one change to one row
    double cycles_per_value = 1;  // of a tile
  };
  virtual Resources resources() { return {}; }
  // The kernel matrix between two lists of variables, with a row for each of the first.
  virtual void fill_block(Indices /*variables*/, Indices /*others*/, Tile& /*block*/) {}

  // Gives the variables new values, and brings the active rows' gradients up to date.
  virtual void apply(Indices variables, Doubles values) = 0;

  virtual Index active_rows() = 0;
  // What it costs to apply one change to one row, beside one value of a tile.
  virtual double relative_cost() = 0;

  // May set aside rows whose variables all sit at a bound, more than `slack` on the safe side of
  // their group's level. The rows of the `pinned` variables stay.
  virtual void shrink(const Extremes& extremes, double slack, Indices pinned) = 0;

  // Makes every row active and current again. Returns false if all were.
  virtual bool restore() = 0;
  virtual double seconds_to_restore() = 0;

  // Audit::run on these rows. All are active when it is called.
  virtual Extremes audit(const Extremes& extremes, double tolerance) = 0;

  virtual Precision precision() = 0;
  // Recomputes all gradients in float64, and keeps to float64. Afterwards all rows are active.
  virtual void use_float64() = 0;

  // K b for every row. All rows are active when it is called.
  virtual std::vector<double> kernel_sums() = 0;

 private:
  std::vector<Tile> idle_tiles_;  // kept for their memory
};

}  // namespace svmcore
