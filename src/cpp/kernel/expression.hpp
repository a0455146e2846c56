#pragma once

#include <functional>

#include "data/matrix.hpp"

namespace svmcore {

// One table of features. A kernel on chosen columns, or on strings, brings a table of its own.
struct Input {
  // out[a][b] = k(this table's row own[a], the other table's row other[b]).
  using Callback = std::function<void(Indices own, Indices other, double* out)>;

  Matrix matrix;
  Callback callback;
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

// One step of a stack machine. The first three push; add and multiply pop two; the rest pop one.
struct Node {
  enum class Op : std::uint8_t {
    similarity,  // s(x, z)
    distance,    // the measure's distance
    gaussian,    // exp(-a distance)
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

  int operands() const { return op <= Op::gaussian ? 0 : (op < Op::add ? 1 : 2); }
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
};

}  // namespace svmcore
