#include "predict/float32_error.hpp"

#include <cmath>

namespace svmcore {
namespace {

constexpr double kUnit = 0x1p-24;
constexpr double kUnderflow = 1e-36;
constexpr double kOverflow = 1e30;

// Of a sum of products, as a share of the product of the norms.
double summing_error(const Frame& frame) {
  return kUnit *
         (4 + std::sqrt(frame.dense ? static_cast<double>(frame.width) : 4 * frame.nonzeros));
}

// The operands of the distance are gamma |x|^2 and gamma |z|^2, and terms with a much larger |z|
// are negligible.
double gaussian_error(const Frame& frame, double gamma, double query, double largest) {
  if (!(gamma > 1e-12 && gamma < 1e12 && gamma * largest < 1e4)) return kInfinity;
  const double operands = gamma * query + std::min(gamma * largest, 2 * gamma * query + 100);
  const double error = 16 * kUnit + operands * summing_error(frame);
  return error < 0.01 ? error : kInfinity;
}

struct Bound {
  double size;
  double error;
};

Bound of_measure(const Node& node, const Frame& frame, double query, double largest) {
  if (frame.measure.kind != Measure::Kind::product) return {kInfinity, kInfinity};
  if (node.op == Node::Op::gaussian) return {1, gaussian_error(frame, node.a, query, largest)};
  const double size = node.op == Node::Op::distance
                          ? 2 * (query + largest)
                          : std::sqrt((query + kUnderflow) * (largest + kUnderflow));
  return {size, size * summing_error(frame)};
}

Bound of_function(const Node& node, Bound in) {
  const double a = std::abs(node.a);
  const double reach = in.size + in.error;
  if (node.op == Node::Op::affine) {
    return {a * in.size + std::abs(node.b), a * in.error + kUnderflow * reach};
  }
  if (node.op == Node::Op::tanh) return {1, in.error + 16 * kUnit};
  if (node.op == Node::Op::exp) {
    const double size = std::exp(a * reach);
    return {size, size * (a * in.error + kUnit * (16 + 4 * a * reach))};
  }
  if (node.op == Node::Op::power && node.a >= 1 && node.a == std::floor(node.a)) {
    return {std::pow(in.size, a), a * std::pow(reach, a - 1) * (in.error + kUnit * reach)};
  }
  return {kInfinity, kInfinity};
}

Bound of_pair(const Node& node, Bound left, Bound right) {
  if (node.op == Node::Op::add) return {left.size + right.size, left.error + right.error};
  return {left.size * right.size,
          left.error * (right.size + right.error) + left.size * right.error};
}

}  // namespace

double relative_float32_error(const KernelPlan& plan, Doubles query, Doubles largest) {
  const Frame& frame = plan.frames()[0];
  return gaussian_error(frame, frame.steepness, query[0], largest[0]);
}

double absolute_float32_error(const KernelPlan& plan, Doubles query, Doubles largest) {
  std::vector<Bound> stack;
  stack.reserve(plan.stack_depth());
  for (const Node& node : plan.expression().nodes) {
    if (node.operands() == 0) {
      const Index m = node.measure;
      stack.push_back(of_measure(node, plan.frames()[m], query[m], largest[m]));
    } else if (node.operands() == 1) {
      stack.back() = of_function(node, stack.back());
    } else {
      const Bound right = stack.back();
      stack.pop_back();
      stack.back() = of_pair(node, stack.back(), right);
    }
    Bound& top = stack.back();
    top.error += 3 * kUnit * top.size + kUnderflow;
    if (!(top.size + top.error < kOverflow)) return kInfinity;
  }
  return stack.back().error;
}

}  // namespace svmcore
