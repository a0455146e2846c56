#pragma once

#include "smo/running_sums.hpp"
#include "training/backend.hpp"

namespace svmcore {

// How to keep the running sums of this problem.
RunningSums::Options sums_options(const Problem& problem, double tol, Precision precision);

// The backend for members that are in this process's memory.
class LocalBackend final : public Backend {
 public:
  explicit LocalBackend(KernelStore& store) : store_(store) {}

  const std::vector<Index>& class_starts() const override { return store_.class_starts(); }
  bool suits_float32() const override { return store_.suits_float32(); }
  bool fits_float32() const override { return store_.scales().fits_float32(); }
  void arrange(std::vector<Index>& members) const override { store_.arrange(members); }
  Index band_of(Index index) const override { return store_.band_of(index); }
  Index concurrent_problems(Index rows) const override;
  Solved solve_from(SubproblemStart start, const SolverOptions& options, Monitor& monitor,
                    Team& team) override;

 private:
  KernelStore& store_;
};

}  // namespace svmcore
