#pragma once

#include <map>
#include <mutex>

#include "product/targets.hpp"

namespace svmcore {

// Whole kernel matrices for the pairs of very many small classes.
//
// One such pair is too small to compute efficiently. So adjacent classes form bands, and one class
// is computed against a whole band at once, which serves a run of pairs. The block within each
// class is computed once for all of its pairs.
class ClassBlocks {
 public:
  // Whether many classes are that small, and their own blocks fit in `budget_bytes`.
  static bool suit(const KernelPlan& plan, Indices class_starts, Index budget_bytes);

  ClassBlocks(const TrainingRows& data, std::vector<Index> class_starts, Index budget_bytes,
              Team& team);

  // Larger classes have no blocks, and each counts as a band of its own.
  Index largest_class() const { return largest_class_; }
  bool holds(Index index) const { return size_of(index) <= largest_class_; }

  // From now on keep every strip, if all fit in the budget.
  void keep_strips() { keeping_ = !kept_strips_.empty(); }

  // Pairs (a, b) with the same a, and with b in the same band, are best solved in a row.
  Index band_of(Index index) const { return band_of_[index]; }

  // A float64 product for rows of the classes first < second.
  std::unique_ptr<Product> product(Index first, Index second, Team& team);

 private:
  // One class against one band.
  struct Strip {
    Index own = -1;
    Index band = -1;
    Buffer<double> values;
  };

  Index size_of(Index index) const { return class_starts_[index + 1] - class_starts_[index]; }
  void compute(const Targets<double>& targets, Index own, double* out, Team& team) const;
  const double* strip(Index own, Index band, Team& team);

  const TrainingRows& data_;
  std::vector<Index> class_starts_;
  Index largest_class_;
  std::vector<Index> band_of_;
  std::vector<Index> band_starts_;  // members
  std::vector<std::unique_ptr<Targets<double>>> bands_;
  std::vector<Buffer<double>> own_blocks_;
  std::mutex mutex_;
  std::map<std::thread::id, Strip> last_strips_;
  std::vector<Buffer<double>> kept_strips_;  // [own][band]; none if they would not fit
  std::atomic<bool> keeping_{false};
};

}  // namespace svmcore
