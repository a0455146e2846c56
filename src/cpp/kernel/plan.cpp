#include "kernel/plan.hpp"

#include <cmath>

#include "data/columns.hpp"

namespace svmcore {
namespace {

constexpr Index kSampleRows = 256;
constexpr Index kWidestPlainTable = Index{1} << 31U;
// Narrower dense rows cost so little that a survey of their columns would not repay itself.
constexpr Index kNarrowestSurveyed = 24;
constexpr Index kMostVarying = 4096;

double dense_cycles(const Frame& frame) {
  return static_cast<double>(frame.varying.empty() ? frame.columns : std::ssize(frame.varying)) /
         16;
}
double sparse_cycles(const Frame& frame) { return frame.nonzeros / 5 + 0.5; }

// An inverted index spends its time on the features that two rows share.
double indexed_cycles(const Frame& frame, const Matrix& matrix, Indices rows) {
  const std::vector<Index> sample = evenly_spaced(rows, 32);
  std::vector<Index> features;
  for (const Index row : sample) {
    matrix.for_each_nonzero(row, [&](Index k, double value) {
      if (frame.centre.empty() || value != frame.centre[k]) features.push_back(k);
    });
  }
  std::ranges::sort(features);
  Index shared = 0;
  for (Index at = 1, earlier = 0; at < std::ssize(features); ++at) {
    earlier = features[at] == features[at - 1] ? earlier + 1 : 0;
    shared += earlier;
  }
  const auto pairs = static_cast<double>(sample.size() * (sample.size() - 1)) / 2 + 1;
  return 1 + frame.nonzeros / 25 +
         std::min(3 * static_cast<double>(shared) / pairs, frame.nonzeros / 4);
}

double measure_cycles(const Frame& frame) {
  const double sums = frame.cycles;
  switch (frame.measure.kind) {
    case Measure::Kind::product: return sums;
    case Measure::Kind::minimum: return 1.5 * sums;
    case Measure::Kind::harmonic: return 8 * sums;
    case Measure::Kind::lookup: return 4;
    case Measure::Kind::callback: return 100;
  }
  return sums;
}

double node_cycles(const Node& node) {
  switch (node.op) {
    case Node::Op::gaussian:
    case Node::Op::tanimoto:
    case Node::Op::exp: return 0.8;
    case Node::Op::tanh: return 2;
    case Node::Op::power: return node.a == std::floor(node.a) || node.a == 0.5 ? 0.4 : 40;
    default: return 0.15;
  }
}

// A constant column gets its exact value, which a mean need not be.
void centre_dense_rows(Frame& frame, const Matrix& matrix, Indices sample, bool movable) {
  frame.centre = movable ? robust_mean(matrix, sample) : std::vector(frame.columns, 0.0);
  if (!movable || frame.varying.empty()) return;
  std::vector<double> first(frame.columns, 0.0);
  matrix.for_each_nonzero(sample[0], [&](Index k, double value) { first[k] = value; });
  for (const Index k : frame.varying) first[k] = frame.centre[k];
  frame.centre = std::move(first);
}

void find_vocabulary(Frame& frame, const Matrix& matrix, Indices rows) {
  for (const Index row : rows) {
    matrix.for_each_nonzero(row, [&](Index k, double) { frame.vocabulary.push_back(k); });
  }
  std::ranges::sort(frame.vocabulary);
  frame.vocabulary.erase(std::ranges::unique(frame.vocabulary).begin(), frame.vocabulary.end());
  frame.vocabulary.shrink_to_fit();
  frame.renumbered = true;
}

Frame choose_frame(const Expression& expression, Index index, const Matrix& matrix, Indices rows) {
  Frame frame{.measure = expression.measures[index], .columns = matrix.columns};
  if (frame.measure.external()) return frame;

  for (const Node& node : expression.nodes) {
    if (node.operands() > 0 || node.measure != index) continue;
    if (node.op == Node::Op::tanimoto) frame.has_tanimoto = true;
    if (node.op == Node::Op::similarity || frame.has_tanimoto) frame.only_distances = false;
    if (node.op == Node::Op::gaussian) frame.steepness = std::max(frame.steepness, node.a);
    if (node.op == Node::Op::distance) frame.steepness = kInfinity;
  }

  const std::vector<Index> sample = evenly_spaced(rows, kSampleRows);
  const bool movable = frame.only_distances && frame.measure.kind != Measure::Kind::harmonic;
  if (!frame.has_tanimoto) {
    frame.varying = varying_columns(matrix, rows, sample, kMostVarying, !movable)
                        .value_or(std::vector<Index>{});
  }
  Shifts shifts;
  if (movable && frame.columns >= kNarrowestSurveyed) {
    shifts = sparsest_shifts(matrix, sample);
  } else {
    for (const Index row : sample) {
      shifts.nonzeros +=
          static_cast<double>(matrix.count_nonzeros(row)) / static_cast<double>(sample.size());
    }
  }
  frame.nonzeros = shifts.nonzeros;
  frame.dense = dense_cycles(frame) <= sparse_cycles(frame) ||
                (movable && frame.columns < kNarrowestSurveyed);
  if (frame.dense) {
    frame.width = frame.varying.empty() ? frame.columns : std::ssize(frame.varying);
    frame.cycles = dense_cycles(frame);
    centre_dense_rows(frame, matrix, sample, movable);
    return frame;
  }
  frame.shifted = std::move(shifts.columns);
  if (!frame.shifted.empty()) frame.centre.assign(frame.columns, 0.0);
  for (Index k = 0; k < std::ssize(frame.shifted); ++k)
    frame.centre[frame.shifted[k]] = shifts.amounts[k];
  if (frame.columns >= kWidestPlainTable) find_vocabulary(frame, matrix, rows);
  frame.width = frame.renumbered ? std::ssize(frame.vocabulary) + 1 : frame.columns;
  if (frame.splits_signs()) frame.width *= 2;
  require(frame.width <= std::numeric_limits<std::uint32_t>::max(),
          "X has more than 2**32 columns in use");
  frame.cycles = frame.wide_sparse() ? indexed_cycles(frame, matrix, rows) : sparse_cycles(frame);
  return frame;
}

std::vector<Frame> choose_frames(const Expression& expression, const Inputs& inputs, Indices rows) {
  expression.check(std::ssize(inputs));
  std::vector<Frame> frames;
  frames.reserve(expression.measures.size());
  for (const Measure& measure : expression.measures)
    frames.push_back(
        choose_frame(expression, std::ssize(frames), inputs[measure.input].matrix, rows));
  return frames;
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): callers give theirs away
KernelPlan::KernelPlan(Expression expression, const Inputs& inputs, Indices rows)
    : KernelPlan(expression, choose_frames(expression, inputs, rows), std::ssize(inputs)) {}

KernelPlan::KernelPlan(Expression expression, std::vector<Frame> frames, Index inputs)
    : expression_(std::move(expression)),
      stack_depth_(expression_.check(inputs)),
      frames_(std::move(frames)) {
  for (const Frame& frame : frames_) cycles_per_value_ += measure_cycles(frame);
  for (const Node& node : expression_.nodes) cycles_per_value_ += node_cycles(node);
}

std::pair<KernelPlan, std::vector<Index>> KernelPlan::part(std::vector<Node> nodes) const {
  std::vector<Index> used;
  for (Node& node : nodes) {
    if (node.operands() > 0) continue;
    const Index at = std::ranges::find(used, node.measure) - used.begin();
    if (at == std::ssize(used)) used.push_back(node.measure);
    node.measure = at;
  }
  return {KernelPlan({take(expression_.measures, used), std::move(nodes)}, take(frames_, used),
                     std::numeric_limits<Index>::max()),
          used};
}

void KernelPlan::check_compatible(const Inputs& inputs) const {
  for (const Frame& frame : frames_) {
    require(frame.measure.input < std::ssize(inputs), "a table of features is missing");
    const Input& input = inputs[frame.measure.input];
    require(input.matrix.rows == inputs.front().matrix.rows, "the tables differ in their rows");
    if (frame.measure.kind == Measure::Kind::callback) {
      require(static_cast<bool>(input.callback), "a callable kernel lacks its function");
    } else if (frame.measure.kind == Measure::Kind::lookup) {
      require(input.matrix.columns >= frame.columns, "the kernel matrix has too few columns");
    } else {
      require(input.matrix.columns == frame.columns, "the tables differ in their columns");
    }
  }
}

Index KernelPlan::normalizations() const {
  return std::ranges::count(expression_.nodes, Node::Op::normalize, &Node::op);
}

double KernelPlan::elements_per_row() const {
  double elements = 1;
  for (const Frame& frame : frames_) {
    elements += frame.dense ? static_cast<double>(frame.width) : 2 * frame.nonzeros;
  }
  return elements;
}

double KernelPlan::cycles_per_row() const { return 40 + 2 * elements_per_row(); }

bool KernelPlan::uses(Measure::Kind kind) const {
  return std::ranges::count(expression_.measures, kind, &Measure::kind) > 0;
}

}  // namespace svmcore
