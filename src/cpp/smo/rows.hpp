#pragma once

#include "product/product.hpp"
#include "smo/problem.hpp"

namespace svmcore {

struct Candidate {
  Index variable;
  double gradient;
};

// The worst violators among the active rows, in each group, the worst first.
struct Survey {
  std::array<std::vector<Candidate>, 2> rising;
  std::array<std::vector<Candidate>, 2> falling;
  std::vector<double> kept_gradients;

  Extremes extremes() const {
    Extremes ends;
    for (int group = 0; group < 2; ++group) {
      if (!rising[group].empty()) ends.lowest[group] = rising[group][0].gradient;
      if (!falling[group].empty()) ends.highest[group] = falling[group][0].gradient;
    }
    return ends;
  }
};

// The seam: all that the outer loop knows of the data. Whoever implements it keeps the features,
// the gradient, the active set and any cache. Until the end, no message grows with the rows.
class Rows {
 public:
  Rows() = default;
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  virtual ~Rows() = default;

  // Up to `count` candidates in each list, and the gradients of the `kept` variables.
  virtual Survey survey(Index count, Indices kept) = 0;

  // The kernel matrix of the variables' rows, without D.
  virtual void fill_tile(Indices variables, Tile& tile) = 0;

  // Gives the variables new values, and brings the active rows' gradients up to date.
  virtual void apply(Indices variables, Doubles values) = 0;

  virtual Index active_rows() = 0;
  // What it costs to apply one change to one row, beside one value of a tile.
  virtual double relative_cost() { return 1; }

  // May set aside rows whose variables all sit at a bound, more than `slack` on the safe side of
  // their group's level.
  virtual void shrink(const Extremes& extremes, double slack) = 0;

  // Makes every row active and current again. Returns false if all were.
  virtual bool restore() = 0;
  virtual double seconds_to_restore() = 0;

  // Makes exact, in float64, every gradient that could decide whether the gap is below
  // `tolerance`. All rows are active when it is called.
  virtual void audit(const Extremes& extremes, double tolerance) = 0;

  virtual Precision precision() = 0;
  // Recomputes all gradients in float64, and keeps to float64. Afterwards all rows are active.
  virtual void use_float64() = 0;

  // K b for every row. All rows are active when it is called.
  virtual std::vector<double> kernel_sums() = 0;
};

}  // namespace svmcore
