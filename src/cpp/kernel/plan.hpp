#pragma once

#include "kernel/expression.hpp"
#include "simd/routines.hpp"

namespace svmcore {

// How the rows of one measure are encoded. It follows from the data's values, not its container.
struct Frame {
  Measure measure;
  bool dense = true;
  Index columns = 0;  // of the caller's table
  Index width = 0;    // of an encoded row
  double nonzeros = 0;
  double cycles = 0;  // for one sum of products
  // By column, what rows lose, if only distances are used. That tames cancellation, and makes
  // two-valued columns sparse. It is empty for sparse rows that lose nothing.
  std::vector<double> centre;
  std::vector<Index> shifted;  // of sparse rows: the columns in which `centre` is not zero
  // If many columns equal the centre in all of the plan's rows: the others. Dense rows keep only
  // these. The rest of any other row counts in its s(x, x), so two such rows must never meet.
  std::vector<Index> varying;
  // For a table too wide for 32-bit indices: the columns in use. All others share one more.
  std::vector<Index> vocabulary;
  bool renumbered = false;
  // How fast the kernel falls with this measure's distance. Infinite under a root.
  double steepness = 0;
  bool only_distances = true;
  bool has_tanimoto = false;

  // Too wide for panels that have room for every feature: it gets an inverted index.
  bool wide_sparse() const { return !dense && width > 1024; }

  simd::Term term() const { return static_cast<simd::Term>(measure.kind); }

  // min(x, z) is zero for a missing entry only if the other is not negative, so the negative
  // entries of a sparse table get columns of their own. That keeps the L1 distance. The
  // similarity itself is defined only for rows without them.
  bool splits_signs() const {
    return !dense && only_distances && measure.kind == Measure::Kind::minimum;
  }
};

// A kernel, with the encodings that suit a given set of rows.
class KernelPlan {
 public:
  KernelPlan(Expression expression, const Inputs& inputs, Indices rows);

  const Expression& expression() const { return expression_; }
  const std::vector<Frame>& frames() const { return frames_; }
  Index stack_depth() const { return stack_depth_; }
  Index normalizations() const;

  // Throws unless `inputs` has the tables and columns that this plan was made for.
  void check_compatible(const Inputs& inputs) const;

  // Estimates in processor cycles, for float32. They are the same on every machine, so that the
  // choices made from them are too.
  double cycles_per_value() const { return cycles_per_value_; }
  double cycles_per_row() const;
  double elements_per_row() const;

  bool uses(Measure::Kind kind) const;
  bool is_external() const { return uses(Measure::Kind::lookup) || uses(Measure::Kind::callback); }
  bool has_wide_sparse() const { return std::ranges::any_of(frames_, &Frame::wide_sparse); }

  // The plan of some terms of this kernel, with the same encodings, and the measures that they use.
  std::pair<KernelPlan, std::vector<Index>> part(std::vector<Node> nodes) const;

 private:
  KernelPlan(Expression expression, std::vector<Frame> frames, Index inputs);

  Expression expression_;
  Index stack_depth_;
  std::vector<Frame> frames_;
  double cycles_per_value_ = 0;
};

}  // namespace svmcore
