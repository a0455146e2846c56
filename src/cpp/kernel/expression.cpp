#include "kernel/expression.hpp"

namespace svmcore {
namespace {

struct Diagonal {
  const double* self;
  double* scales;

  double similarity(Index measure) const { return self[measure]; }
  static double distance(Index /*measure*/) { return 0; }
  static double gaussian(Index /*measure*/, double /*gamma*/) { return 1; }
  double tanimoto(Index measure) const {
    return self[measure] / std::max(self[measure], kLeastUnion);
  }
  static double exp(double x, double factor) { return std::exp(factor * x); }
  static double affine(double x, double factor, double offset) { return factor * x + offset; }
  static double power(double x, double exponent) { return std::pow(x, exponent); }
  static double tanh(double x) { return std::tanh(x); }
  double normalize(double x) {
    *scales++ = x > 0 ? 1 / std::sqrt(x) : 0;
    return x > 0 ? x / x : 0;  // NOLINT(misc-redundant-expression): keeps an overflow
  }
  static double add(double x, double y) { return x + y; }
  static double multiply(double x, double y) { return x * y; }
};

}  // namespace

Index Expression::check(Index inputs) const {
  for (const Measure& measure : measures) {
    require(measure.input >= 0 && measure.input < inputs, "a kernel refers to a missing table");
  }
  std::vector<bool> has_diagonal;
  Index depth = 0;
  for (const Node& node : nodes) {
    require(std::ssize(has_diagonal) >= node.operands(), "a kernel operation lacks an operand");
    if (node.operands() == 0) {
      require(node.measure >= 0 && node.measure < std::ssize(measures),
              "a kernel refers to a missing measure");
      has_diagonal.push_back(!measures[node.measure].external());
      require(has_diagonal.back() || node.op == Node::Op::similarity,
              "a precomputed or callable kernel has no distance");
    } else if (node.operands() == 2) {
      const bool right = has_diagonal.back();
      has_diagonal.pop_back();
      has_diagonal.back() = has_diagonal.back() && right;
    }
    require(node.op != Node::Op::normalize || has_diagonal.back(),
            "a precomputed or callable kernel cannot be normalised here");
    depth = std::max(depth, std::ssize(has_diagonal));
  }
  require(has_diagonal.size() == 1, "a kernel must give exactly one value");
  return depth;
}

double Expression::diagonal(const double* self, double* scales, double* stack) const {
  Diagonal algebra{self, scales};
  return evaluate(algebra, stack);
}

}  // namespace svmcore
