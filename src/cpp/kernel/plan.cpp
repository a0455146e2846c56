#include "kernel/plan.hpp"

#include <cmath>

namespace svmcore {
namespace {

constexpr Index kSampleRows = 256;
constexpr Index kWidestPlainTable = Index{1} << 31U;
// As factors: on the time of a kernel value, and on the squared lengths of the rows.
constexpr double kMostCostOfCentring = 8;
constexpr double kLeastGainOfCentring = 16;

double dense_cycles(const Frame& frame) { return static_cast<double>(frame.columns) / 16; }
double sparse_cycles(const Frame& frame) { return frame.nonzeros / 5 + 0.5; }

// An inverted index spends its time on the features that two rows share.
double indexed_cycles(const Frame& frame, const Matrix& matrix, Indices rows) {
  const std::vector<Index> sample = evenly_spaced(rows, 32);
  std::vector<Index> features;
  for (const Index row : sample) {
    matrix.for_each_nonzero(row, [&](Index k, double) { features.push_back(k); });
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

std::vector<double> mean_of(const Matrix& matrix, Indices sample) {
  const auto count = static_cast<double>(sample.size());
  std::vector<double> mean(matrix.columns, 0.0);
  for (const Index row : sample) {
    matrix.for_each_nonzero(row, [&](Index k, double value) { mean[k] += value / count; });
  }
  return mean;
}

// Only dense rows can be centred. A table of indicators and a few raw numbers is sparse, but lies
// so far from the origin that its distances would lose most of their digits.
bool is_worth_centring(const Frame& frame, const Matrix& matrix, Indices sample) {
  if (dense_cycles(frame) > kMostCostOfCentring * sparse_cycles(frame)) return false;
  double squares = 0;
  for (const Index row : sample) {
    matrix.for_each_nonzero(row, [&](Index, double value) { squares += value * value; });
  }
  squares /= static_cast<double>(sample.size());
  double variance = squares;
  for (const double mean : mean_of(matrix, sample)) variance -= mean * mean;
  return squares > kLeastGainOfCentring * variance;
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
  for (const Index row : sample) {
    frame.nonzeros +=
        static_cast<double>(matrix.count_nonzeros(row)) / static_cast<double>(sample.size());
  }
  const bool movable = frame.only_distances && frame.measure.kind != Measure::Kind::harmonic;
  frame.dense = dense_cycles(frame) <= sparse_cycles(frame) ||
                (movable && is_worth_centring(frame, matrix, sample));
  if (frame.dense) {
    frame.width = frame.columns;
    frame.cycles = dense_cycles(frame);
    frame.centre = movable ? mean_of(matrix, sample) : std::vector(frame.columns, 0.0);
    return frame;
  }
  if (frame.columns >= kWidestPlainTable) find_vocabulary(frame, matrix, rows);
  frame.width = frame.renumbered ? std::ssize(frame.vocabulary) + 1 : frame.columns;
  if (frame.splits_signs()) frame.width *= 2;
  require(frame.width <= std::numeric_limits<std::uint32_t>::max(),
          "X has more than 2**32 columns in use");
  frame.cycles = frame.wide_sparse() ? indexed_cycles(frame, matrix, rows) : sparse_cycles(frame);
  return frame;
}

}  // namespace

KernelPlan::KernelPlan(Expression expression, const Inputs& inputs, Indices rows)
    : expression_(std::move(expression)), stack_depth_(expression_.check(std::ssize(inputs))) {
  for (Index index = 0; index < std::ssize(expression_.measures); ++index) {
    const Matrix& matrix = inputs[expression_.measures[index].input].matrix;
    frames_.push_back(choose_frame(expression_, index, matrix, rows));
    cycles_per_value_ += measure_cycles(frames_.back());
  }
  for (const Node& node : expression_.nodes) cycles_per_value_ += node_cycles(node);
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

bool KernelPlan::is_plain_rbf() const {
  return expression_.nodes.size() == 1 && expression_.nodes[0].op == Node::Op::gaussian &&
         frames_.size() == 1 && uses(Measure::Kind::product);
}

}  // namespace svmcore
