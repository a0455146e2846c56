#pragma once

#include <optional>

#include "smo/free_system.hpp"
#include "smo/pace.hpp"

namespace svmcore {

// A damped primal-dual active-set method (Hintermueller, Ito and Kunisch, 2002), for when there are
// more free variables than a tile holds, and their matrix is so ill-conditioned that rounds crawl.
//
// Each iteration takes Newton's step on all loose variables, whatever their bounds. Then it holds
// those that have crossed a bound at that bound, and loosens the held ones that want to move. The
// objective need not fall on the way. Without damping the sets would swing ever more widely. With
// it, the iterations are those of an accelerated proximal point method.
class ActiveSet {
 public:
  ActiveSet(const Problem& problem, Rows& rows, Deadline deadline, Team& team);

  // Whether a run would reach the target gap for less than rounds at their present pace.
  bool pays(const Pace& pace, Index free, double target) const;

  struct Request {
    Doubles values;  // feasible, and those that the rows have
    Extremes extremes;
    double target;  // for the gap of the active rows
    double largest_kernel_value;
    double float32_error;  // in the gradients; 0 if there is none, or no audit is wanted
    bool may_shrink;
    bool may_use_float64;
    // Told after each iteration how many variables moved. It returns false to end the run.
    std::function<bool(Index)> goes_on;
  };
  struct Result {
    std::vector<double> values;  // feasible, no worse than before, and given to the rows
    bool converged;
    bool lacks_precision;
  };
  Result run(const Request& request, const Pace& pace, Index free);

 private:
  class Run;

  // Whether the last run converged, so that the next can go on from its factor.
  bool is_warm() const { return system_ && system_->precision() == rows_.precision(); }
  Index largest_size() const;
  // About what a run costs without such a factor. Infinite if its own would not fit.
  double cold_cycles(Index free) const;

  const Problem& problem_;
  Rows& rows_;
  Deadline deadline_;
  Team& team_;
  std::optional<FreeSystem> system_;
  double cycles_in_vain_ = 0;
};

}  // namespace svmcore
