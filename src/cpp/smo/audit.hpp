#pragma once

#include "base/rounding.hpp"
#include "base/team.hpp"
#include "smo/problem.hpp"

namespace svmcore {

// The sums K c of one problem's rows, wherever they are kept. Lists of rows rise.
class AuditedSums {
 public:
  AuditedSums() = default;
  AuditedSums(const AuditedSums&) = delete;
  AuditedSums& operator=(const AuditedSums&) = delete;
  virtual ~AuditedSums() = default;

  // What they were kept up to date in.
  virtual Precision precision() const = 0;
  // The typical rounding error of a row's sum grows in proportion to this.
  virtual double error_scale(Index row) const = 0;

  // By row, as they stand. An error is infinite where no bound is known.
  virtual std::vector<Bounded> current_sums() = 0;
  // For rising rows, afresh: in float64, less terms of `negligible` in all; and to about
  // `accuracy`.
  virtual std::vector<Bounded> float64_sums(Indices rows, double negligible) = 0;
  virtual std::vector<Bounded> precise_sums(Indices rows, double accuracy) = 0;
  virtual void replace_sums(Indices rows, std::span<const Bounded> sums) = 0;
};

// Decides whether a gap is real. It is the one rule for local rows, shards and devices.
//
// Every row's sum has a bound on its error. Where the bound is narrow, or the row is further than
// that from violating, the row is proved as it stands. The others are summed again in float64, and
// more precisely if that still leaves them in doubt.
//
// The bounds of float32 sums are too wide to prove many rows, and summing all again would cost as
// much as the fit. There the audit proves every row that is near to violating and a sample of the
// rest, and takes a large multiple of the worst error that it finds for the error of the others.
class Audit {
 public:
  // Corrects the sums, and returns the extremes of the gradient with each row moved by its error.
  // `extremes` are those of the whole problem, of which `problem` may be a part. Several threads
  // may call `error_scale` at once.
  Extremes run(const Problem& problem, Doubles values, const Extremes& extremes, double tolerance,
               AuditedSums& sums, Team& team);

 private:
  double largest_error_ = 0;  // found in float32 sums, in units of the rows' error scales
};

}  // namespace svmcore
