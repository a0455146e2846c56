#pragma once

#include <optional>

#include "product/cached_product.hpp"
#include "product/class_blocks.hpp"
#include "product/kernel_scales.hpp"
#include "product/locality.hpp"

namespace svmcore {

// How kernel rows are obtained. `automatic` picks the cheapest from the data.
enum class Strategy : std::uint8_t { automatic, streamed, nearby, cached };

// One kernel on one data set: everything that all class pairs, folds and values of C can share.
// The members of a class are adjacent; class c begins at class_starts[c].
class KernelStore {
 public:
  KernelStore(Inputs inputs, Expression expression, std::vector<Index> rows,
              std::vector<Index> class_starts, Index cache_bytes, Strategy strategy, Team& team,
              std::vector<Index> copies = {}, bool takes_guests = false);

  const TrainingRows& data() const { return data_; }
  const KernelScales& scales() const { return scales_; }
  Index size() const { return class_starts_.back(); }
  const std::vector<Index>& class_starts() const { return class_starts_; }
  Strategy strategy() const { return strategy_; }
  // As a report names it.
  const char* method() const;
  Index cache_bytes() const { return cache_bytes_; }
  Index cache_bytes_held() { return shared_.cache().bytes_held(); }

  // Takes tables that begin with the store's own rows, and have these guests in these later rows.
  // Guests are the members from size() on, which may be sources of a product but never its targets.
  // One that is no longer a source may lose its row. The store must have been made to take them.
  void place_guests(const Inputs& tables, Indices guests, Indices rows, Team& team);

  // Sorts a rising list of members into the order that products want their targets in.
  void arrange(std::vector<Index>& members) const;

  std::unique_ptr<Product> product(Precision precision);
  // Whether these arranged members get their whole matrix, which is in float64.
  bool is_block_pair(Indices members) const;
  // `product`, if the targets and sources will all be among these arranged members.
  std::unique_ptr<Product> product_for(Indices members, Precision precision, Team& team);

  // Says that more solves will follow, so that what one solve reads only once is worth keeping.
  void expect_more_solves() {
    if (class_blocks_) class_blocks_->keep_strips();
  }

  // Says how many functions of the next solve are each trained on all members.
  void expect_whole_problems(Index count) { whole_problems_ = count; }

  // Pairs (a, b) with the same a and the same band of b share work. -1 if there are no bands.
  Index band_of(Index index) const { return class_blocks_ ? class_blocks_->band_of(index) : -1; }

  // Product::add for targets that are visited once. It takes little memory however many they are,
  // and returns their Product::value_errors. A `check` of float32 results stays out of the cache,
  // whose rows it could not use, unless many problems will read the float64 rows that it leaves.
  enum class Purpose : std::uint8_t { update, check };
  std::vector<double> add_once(Indices targets, const Terms& terms, Precision precision,
                               Purpose purpose, double* sums, Team& team);

  // KernelScales::errors, for any Product of this store, or for one that gave `value_errors`.
  std::vector<double> errors(Indices targets, const KernelScales::Load& load, Precision precision,
                             Doubles value_errors = {}) const;
  // The typical rounding error in a member's kernel values grows in proportion to this.
  double error_scale(Index member) const;
  // Whether float32 leaves these products digits to spare.
  bool suits_float32() const;

 private:
  bool interpolates() const { return locality_ && locality_->interpolates(); }
  bool wants_whole_matrix() const;
  Strategy strategy_for(Index rows) const;
  template <class T>
  std::unique_ptr<Product> make_product(Strategy strategy, bool once);
  std::unique_ptr<Product> make_product(Strategy strategy, Precision precision, bool once);

  TrainingRows data_;
  KernelScales scales_;
  std::vector<Index> class_starts_;
  Index cache_bytes_;
  SharedRows shared_;
  Strategy strategy_;
  std::atomic<Index> whole_problems_{1};
  std::unique_ptr<Locality> locality_;
  std::optional<ClassBlocks> class_blocks_;
  std::shared_ptr<Tile> matrix_;
};

}  // namespace svmcore
