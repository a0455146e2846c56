#pragma once

#include <atomic>

#include "base/buffer.hpp"
#include "base/deadline.hpp"
#include "base/team.hpp"
#include "simd/routines.hpp"

namespace svmcore {

// The kernel matrix of a working set, with rows padded by zeros. Only one precision is in use.
struct Tile {
  Precision precision = Precision::float64;
  Index size = 0;
  Index stride = 0;
  Buffer<std::byte> memory;

  template <class T>
  T* values() {
    return reinterpret_cast<T*>(memory.data());
  }

  double at(Index row, Index column) {
    const Index place = row * stride + column;
    return precision == Precision::float32 ? values<float>()[place] : values<double>()[place];
  }

  template <class T>
  T* reshape(Index rows, Index columns) {
    precision = std::is_same_v<T, float> ? Precision::float32 : Precision::float64;
    size = rows;
    stride = round_up(columns, simd::kPadding);
    memory.make_room(rows * stride * Index{sizeof(T)});
    for (Index r = 0; r < rows; ++r)
      std::fill_n(values<T>() + r * stride + columns, stride - columns, 0);
    return values<T>();
  }
  template <class T>
  T* reshape(Index rows) {
    return reshape<T>(rows, rows);
  }
};

struct WorkCounts {
  std::atomic<Index> computed{0};
  std::atomic<Index> reused{0};  // read from the cache
};

// Terms coefficient k(target, source), to be added to the sums of some targets.
struct Terms {
  Indices sources;
  Doubles coefficients;
  double negligible = 0;  // the most that may be left out of one sum
  Deadline deadline;

  // Products take their sources this many at a time, which bounds their scratch memory.
  static constexpr Index kBatch = 512;

  template <class Use>
  void for_each_batch(Use use) const {
    for (Index first = 0; first < std::ssize(sources); first += kBatch) {
      if (first > 0) deadline.throw_if_overdue();
      const Index count = std::min(kBatch, std::ssize(sources) - first);
      use(sources.subspan(first, count), coefficients.subspan(first, count));
    }
  }
};

// Multiplies kernel values with coefficients, for a list of target rows. Rows are named by their
// place among the members of a KernelStore.
class Product {
 public:
  Product() = default;
  Product(const Product&) = delete;
  Product& operator=(const Product&) = delete;
  virtual ~Product() = default;

  // `members` keeps the order that KernelStore::arrange gives.
  virtual void set_targets(Indices members, Team& team) = 0;

  // Adds the terms to each target's sum. If that throws Overdue, the sums are of no use.
  virtual void add(const Terms& terms, double* sums, Team& team) = 0;

  // For each target, a bound on the error of its values in `add`. Empty if they are Gram's values.
  virtual std::vector<double> value_errors() const { return {}; }

  // The kernel matrix of some of the targets.
  virtual void fill_tile(Indices members, Tile& tile, Team& team) = 0;

  // What one pair costs in `add`, beside one value of a tile. It must not depend on timing or on
  // the state of the cache, because it steers the solver.
  virtual double relative_cost() const { return 1; }

  // Whether this product knows which rows are near each other. Only then may `nearest` be called,
  // and it and `fill_tile` by several threads at once.
  virtual bool has_neighbourhoods() const { return false; }
  // About the `count` targets that are nearest to a member, by their positions.
  virtual std::vector<Index> nearest(Index /*member*/, Index /*count*/) const { return {}; }
};

}  // namespace svmcore
