#pragma once

#include <mutex>

#include "cache/row_cache.hpp"
#include "product/targets.hpp"

namespace svmcore {

// Members against which kernel rows are cached: one class, or the active set of one problem.
template <class T>
struct Segment {
  Index series;
  std::vector<Index> members;  // rising
  Targets<T> targets;
};

// The cache, and the segments that all problems share. Because a row is cached class by class, its
// part within its own class serves every pair that this class is in.
class SharedRows {
 public:
  SharedRows(const TrainingRows& data, std::vector<Index> class_starts, Index cache_bytes);

  Index class_of(Index member) const;
  Index class_size(Index index) const { return class_starts_[index + 1] - class_starts_[index]; }

  template <class T>
  std::shared_ptr<const Segment<T>> class_segment(Index index, Team& team);
  template <class T>
  std::shared_ptr<const Segment<T>> new_segment(std::vector<Index> members, Team& team);

  RowCache& cache() { return cache_; }

 private:
  struct Slot {
    std::mutex mutex;
    std::tuple<std::shared_ptr<const Segment<float>>, std::shared_ptr<const Segment<double>>> made;
  };

  const TrainingRows& data_;
  std::vector<Index> class_starts_;
  std::vector<Slot> classes_;
  std::atomic<Index> next_series_{0};
  RowCache cache_;
};

// Keeps kernel rows, for kernels that cost more to compute than to fetch.
//
// Cached and recomputed values are identical and are added in the same order, so a result never
// depends on the size of the cache or on what other threads have left in it.
template <class T>
class CachedProduct final : public Product {
 public:
  // A product that is used `once` stores no rows that only it could read.
  CachedProduct(const TrainingRows& data, SharedRows& shared, bool once)
      : data_(data), shared_(shared), once_(once) {}

  void set_targets(Indices members, Team& team) override;
  void add(const Terms& terms, double* sums, Team& team) override;
  void fill_tile(Indices members, Tile& tile, Team& team) override;
  double relative_cost() const override { return 0.3; }

 private:
  // A segment, and where in it a run of the targets lies.
  struct Part {
    std::shared_ptr<const Segment<T>> segment;
    Index first_target;
    std::vector<Index> places;
  };
  // Shows the sources' rows from column `begin` to `end`; rows[s][0] is the value at `begin`.
  using UseRows = std::function<void(Index begin, Index end, const T* const* rows)>;

  Index covered() const;
  void narrow_if_cache_is_full(Team& team);
  void with_rows(const Segment<T>& segment, Indices sources, Team& team, const UseRows& use);
  void add_part(const Part& part, Indices sources, Doubles coefficients, double* sums, Team& team);

  const TrainingRows& data_;
  SharedRows& shared_;
  bool once_;
  bool narrowed_ = false;
  std::vector<Index> targets_;
  std::vector<Part> parts_;
};

}  // namespace svmcore
