#pragma once

#include <cmath>
#include <functional>

#include "data/matrix.hpp"

namespace svmcore {

// One table of features. A kernel on chosen columns, or on strings, brings a table of its own.
struct Input {
  // out[a][b] = k(this table's row own[a], the other table's row other[b]).
  using Callback = std::function<void(Indices own, Indices other, double* out)>;

  Matrix matrix;
  Callback callback;

  // The same as the callback, for a table that has one or is a kernel matrix itself.
  void read_block(Indices own, Indices other, double* out) const {
    if (callback) return callback(own, other, out);
    matrix.with_view([&](const auto& view) {
      for (const Index row : own) {
        for (const Index column : other) *out++ = view.at(row, column);
      }
    });
  }
};
using Inputs = std::vector<Input>;

// A similarity s(x, z) between two rows of one table, computed once however many nodes use it.
// Its distance is s(x, x) + s(z, z) - 2 s(x, z).
struct Measure {
  enum class Kind : std::uint8_t {
    product,   // sum of x z;              its distance is the squared Euclidean one
    minimum,   // sum of min(x, z);        its distance is the L1 distance
    harmonic,  // sum of 2 x z / (x + z);  its distance is chi-squared
    lookup,    // the table is the kernel matrix itself
    callback,  // the table's callback gives it
  };
  Index input;
  Kind kind;

  bool external() const { return kind == Kind::lookup || kind == Kind::callback; }
};

// Tanimoto's coefficient divides by no less than this, which makes it 0 for two rows of zeros.
inline constexpr double kLeastUnion = 1e-250;

// One step of a stack machine. The first four push; add and multiply pop two; the rest pop one.
struct Node {
  enum class Op : std::uint8_t {
    similarity,  // s(x, z)
    distance,    // the measure's distance
    gaussian,    // exp(-a distance)
    tanimoto,    // s(x, z) / (s(x, x) + s(z, z) - s(x, z)); the divisor is called the union
    exp,         // exp(a top)
    affine,      // a top + b
    power,       // top ^ a
    tanh,
    normalize,  // top(x, z) / sqrt(top(x, x) top(z, z)), and 0 where that divides by 0
    add,
    multiply,
  };
  Op op;
  Index measure = 0;
  double a = 0;
  double b = 0;

  int operands() const { return op < Op::exp ? 0 : (op < Op::add ? 1 : 2); }
};

// A kernel: nodes in postfix order, over measures.
struct Expression {
  std::vector<Measure> measures;
  std::vector<Node> nodes;

  // Throws unless the nodes leave one value and refer only to what exists. Returns the stack depth.
  Index check(Index inputs) const;

  // k(x, x), given each measure's s(x, x). Writes the factor 1 / sqrt(top(x, x)) of each normalize
  // node to `scales`. `stack` has room for the stack's depth.
  double diagonal(const double* self, double* scales, double* stack) const;

  // Runs the nodes on values of any kind: numbers, blocks of them, or bounds on their errors.
  // `algebra` has a method for each operation, so none can be forgotten.
  template <class Algebra, class Value>
  Value evaluate(Algebra& algebra, Value* stack) const;
};

template <class Algebra, class Value>
Value Expression::evaluate(Algebra& algebra, Value* stack) const {
  using enum Node::Op;
  Index size = 0;
  for (const Node& node : nodes) {
    size += 1 - node.operands();
    Value& top = stack[size - 1];
    switch (node.op) {
      case similarity: top = algebra.similarity(node.measure); continue;
      case distance: top = algebra.distance(node.measure); continue;
      case gaussian: top = algebra.gaussian(node.measure, node.a); continue;
      case tanimoto: top = algebra.tanimoto(node.measure); continue;
      case exp: top = algebra.exp(top, node.a); continue;
      case affine: top = algebra.affine(top, node.a, node.b); continue;
      case power: top = algebra.power(top, node.a); continue;
      case tanh: top = algebra.tanh(top); continue;
      case normalize: top = algebra.normalize(top); continue;
      case add: top = algebra.add(top, stack[size]); continue;
      case multiply: top = algebra.multiply(top, stack[size]); continue;
    }
    throw std::invalid_argument("unknown kernel operation");
  }
  return stack[0];
}

// Whether a power is taken by repeated multiplication.
inline bool is_whole_power(double exponent) {
  return exponent >= 0 && exponent < 1e15 && exponent == std::floor(exponent);
}

}  // namespace svmcore
