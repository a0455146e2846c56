#pragma once

#include <array>
#include <bit>

#include "data/locality_tree.hpp"
#include "product/chebyshev_grid.hpp"
#include "product/gaussian_space.hpp"

namespace svmcore {

// A Gaussian on rows with at most simd::kFewFeatures features: a fast Gauss transform.
//
// The targets form a tree of boxes. Sources pass down it, and drop out where they are too far from
// a box to matter. Those that reach a box with many targets for its size are summed only on a
// ChebyshevGrid, from which the targets interpolate. Those that reach a leaf are summed pair by
// pair.
//
// Distances come from differences, so rows far from the centre cancel nothing. All coordinates are
// scaled so that the kernel is 2^(-|x - z|^2).
template <class T>
class InterpolatedProduct final : public Product {
 public:
  InterpolatedProduct(const TrainingRows& data, const GaussianSpace& space,
                      const LocalityTree& tree);

  void set_targets(Indices members, Team& team) override;
  void add(const Terms& terms, double* sums, Team& team) override;
  void fill_tile(Indices members, Tile& tile, Team& team) override;
  // Of the last `add`, as means that are weighted by the sizes of its coefficients.
  std::vector<double> value_errors() const override;
  double relative_cost() const override { return relative_cost_; }
  bool has_neighbourhoods() const override { return true; }
  std::vector<Index> nearest(Index member, Index count) const override;

 private:
  using Point = std::array<T, simd::kFewFeatures>;
  using Chosen = std::span<const std::int32_t>;
  // What a box costs is worked out for 1, 2, 4 and so on sources.
  static constexpr int kSourceCounts = std::bit_width(std::size_t{ChebyshevGrid<T>::kMostSources});
  using Costs = std::array<double, kSourceCounts>;

  struct Box {
    Index first = 0;  // of its targets
    Index count = 0;
    Index second_half = 0;  // the first half follows the box itself; 0 in a leaf
    Point low{};
    Point high{};
    Point centre{};
    Point half_width{};
    std::uint32_t grid_pays = 0;  // a bit for each of the counts of sources
    double grid_error = 0;        // what its grid added to the error of the last sums
  };
  struct Batch;

  Buffer<T> coordinates_of(Indices members, Team& team) const;
  simd::Coordinates<T> targets_in(Index first, Index count) const;
  std::optional<ChebyshevGrid<T>> grid_of(const Box& box) const;
  Costs add_boxes(const std::vector<std::uint8_t>& partings, Index begin, Index end);
  // Each returns its work, in kernel values.
  double add_to_box(Index index, const Batch& batch, Chosen candidates);
  std::optional<double> add_by_grid(Box& box, const Batch& batch, Chosen near) const;

  const TrainingRows& data_;
  const LocalityTree& tree_;
  const Axes& axes_;
  Index features_;
  double weight_;

  Index targets_ = 0;
  Buffer<T> coordinates_;   // feature by feature
  std::vector<Box> boxes_;  // each before its halves
  double mass_ = 0;         // the sum of the sizes of the last coefficients
  double relative_cost_ = 0.5;
};

}  // namespace svmcore
