#include "kernel/expression.hpp"

#include <cmath>

namespace svmcore {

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
  using enum Node::Op;
  Index size = 0;
  for (const Node& node : nodes) {
    size += 1 - node.operands();
    double& top = stack[size - 1];
    switch (node.op) {
      case similarity: top = self[node.measure]; break;
      case distance: top = 0; break;
      case gaussian: top = 1; break;
      case exp: top = std::exp(node.a * top); break;
      case affine: top = node.a * top + node.b; break;
      case power: top = std::pow(top, node.a); break;
      case tanh: top = std::tanh(top); break;
      case normalize:
        *scales++ = top > 0 ? 1 / std::sqrt(top) : 0;
        top = top > 0 ? top / top : 0;  // NOLINT(misc-redundant-expression): keeps an overflow
        break;
      case add: top += stack[size]; break;
      case multiply: top *= stack[size]; break;
    }
  }
  return stack[0];
}

}  // namespace svmcore
