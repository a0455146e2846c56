#include "smo/audit.hpp"

#include "base/shared_loops.hpp"
#include "base/tuning.hpp"

namespace svmcore {

Extremes Audit::run(const Problem& problem, Doubles values, const Extremes& extremes,
                    double tolerance, AuditedSums& sums, Team& team) {
  const AuditTuning& tuning = kTuning.audit;
  std::vector<Bounded> known = sums.current_sums();
  const std::array levels{extremes.level(0), extremes.level(1)};
  // How far a row is from wanting to move. At most zero if it has a free variable.
  const auto safety = [&](Index row) {
    double least = kInfinity;
    for (Index v = row; v < problem.variables(); v += problem.rows) {
      const double gradient = known[row].value + problem.offset(v, values[v]);
      const double excess = gradient - levels[problem.group_of(v)];
      if (values[v] < problem.upper[v]) least = std::min(least, excess);
      if (values[v] > problem.lower[v]) least = std::min(least, -excess);
    }
    return least;
  };
  const auto adopt = [&](Indices rows, const std::vector<Bounded>& fresh) {
    for (Index k = 0; k < std::ssize(rows); ++k) known[rows[k]] = fresh[k];
    sums.replace_sums(rows, fresh);
  };

  const bool samples = sums.precision() == Precision::float32;
  std::vector<bool> recomputed(problem.rows, false);
  const auto error_of = [&](Index row) {
    if (!samples || recomputed[row]) return known[row].error;
    return std::min(known[row].error,
                    tuning.error_multiple * largest_error_ * sums.error_scale(row));
  };
  // The few coefficients far above the rest carry most of the objective's error.
  double heavy = 0;
  for (const double value : values) heavy += tuning.heavy_share * std::abs(value);
  const Index step = problem.rows / tuning.sample + 1;
  const auto needs_float64 = [&](Index row) {
    if (recomputed[row] || known[row].error <= tuning.harmless_error * tolerance) return false;
    if (safety(row) <= std::max(tuning.band * tolerance, tolerance + error_of(row))) return true;
    return samples && (row % step == 0 || std::abs(problem.coefficient(row, values)) > heavy);
  };
  const auto rows_where = [&](const auto& condition) {
    return indices_where(problem.rows, team, condition);
  };

  for (std::vector<Index> rows; !(rows = rows_where(needs_float64)).empty();) {
    const std::vector<Bounded> fresh = sums.float64_sums(rows, tuning.negligible * tolerance);
    for (Index k = 0; k < std::ssize(rows); ++k) {
      const double error = std::abs(fresh[k].value - known[rows[k]].value);
      if (samples) largest_error_ = std::max(largest_error_, error / sums.error_scale(rows[k]));
      recomputed[rows[k]] = true;
    }
    adopt(rows, fresh);
  }
  const std::vector<Index> doubtful = rows_where([&](Index row) {
    const double error = known[row].error;
    return recomputed[row] && error > tuning.widest_error * tolerance &&
           safety(row) <= tolerance + error;
  });
  if (!doubtful.empty())
    adopt(doubtful, sums.precise_sums(doubtful, tuning.harmless_error * tolerance));

  const auto widen = [&](Extremes& proved, Index v) {
    const Index row = problem.row_of(v);
    const double gradient = known[row].value + problem.offset(v, values[v]);
    // p and D were rounded when they were made, and the gradient is as it is added up and widened.
    const double parts =
        std::abs(problem.linear[v]) + 4 * std::abs(problem.ridge_of(v) * values[v]);
    double error = error_of(row) + 2 * kUnit64 * (parts + std::abs(gradient));
    if (std::isnan(error)) error = kInfinity;
    const int group = problem.group_of(v);
    if (values[v] < problem.upper[v])
      proved.lowest[group] = std::min(proved.lowest[group], gradient - error);
    if (values[v] > problem.lower[v])
      proved.highest[group] = std::max(proved.highest[group], gradient + error);
  };
  Extremes proved;
  for (const Extremes& part : by_stretch(problem.variables(), team, [&](Range range) {
         Extremes ends;
         for (Index v = range.begin; v < range.end; ++v) widen(ends, v);
         return ends;
       })) {
    for (int group = 0; group < 2; ++group) {
      proved.lowest[group] = std::min(proved.lowest[group], part.lowest[group]);
      proved.highest[group] = std::max(proved.highest[group], part.highest[group]);
    }
  }
  return proved;
}

}  // namespace svmcore
