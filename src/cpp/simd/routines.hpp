#pragma once

// The table of vector routines. This header is also compiled with wide instruction sets switched
// on, so it holds no inline function and no standard-library template: the linker could hand
// baseline code an AVX copy of one.

#include <cstddef>
#include <cstdint>

namespace svmcore::simd {

using Count = std::ptrdiff_t;

// Arrays handed to these routines are padded to a multiple of this many elements, unless stated.
inline constexpr Count kPadding = 16;
// Measures write their output in whole groups of this many rows.
inline constexpr Count kRowGroup = 6;
// The most vectors that one sparse panel may be wide.
inline constexpr Count kPanelVectors = 8;

// What is summed over the features of two rows: x z, min(x, z), or 2 x z / (x + z).
enum class Term : std::uint8_t { product, minimum, harmonic };
inline constexpr int kTerms = 3;

// A block of values, `vectors` vectors wide, whose rows are `stride` elements apart.
struct Shape {
  Count rows;
  Count vectors;
  Count stride;
};

template <class T>
struct SparseRows {
  const Count* starts;
  const std::uint32_t* columns;
  const T* values;
};

// An inverted index. The entries of feature k lie in bucket k & mask, each with its lane. Where
// features share buckets, `features` tells them apart; otherwise it is null, and a bucket as long
// as the block is wide holds every lane in order.
template <class T>
struct Postings {
  std::uint32_t mask;
  const std::uint32_t* starts;
  const std::uint16_t* lanes;
  const T* values;
  const std::uint32_t* features;
};

// Targets about a centre, as a dense panel. Its first `dense_depth` rows count for every source. In
// the others most sources equal the centre, and so add nothing.
template <class T>
struct ClusterView {
  const T* centre;
  const T* panel;
  const T* bias;                    // -|target - centre|^2 / 2
  const std::int32_t* columns;      // the feature in each row of the panel
  const std::int32_t* sparse_rows;  // by feature: its row if that is one of the others, or -1
  Count dense_depth;
  Count depth;
  Count vectors;
};

// Of the points, the `count` chosen ones, with their squared distances from a cluster's centre.
template <class T>
struct SourceView {
  const T* points;
  const T* weights;
  // For each point stride + 1 entries: the features in which it is unusual, and then -1.
  const std::int32_t* unusual;
  Count stride;
  const std::int32_t* chosen;
  const T* to_centre;
  Count count;
};
inline constexpr Count kScratchBytesPerFeature = 768;

// The variables of one sum constraint inside a tile. `rise` is 0 where a variable can rise and
// +infinity elsewhere; `fall` is 0 where it can fall and -infinity elsewhere.
template <class T>
struct Movable {
  const T* rise;
  const T* fall;
};

// The least gradient among variables that can rise, and the greatest among those that can fall.
template <class T>
struct Violation {
  Count riser;
  T lowest;
  T highest;
};

// The most features of the points in the next three structures.
inline constexpr Count kFewFeatures = 4;

// The points at places chosen[0], ..., chosen[count - 1] of a table whose rows are `stride` apart.
template <class T>
struct WeightedPoints {
  const T* points;
  Count stride;
  const T* weights;
  const std::int32_t* chosen;
  Count count;
};

// Feature k of point t is values[k * stride + t]. Each feature can be read kPadding past `count`.
template <class T>
struct Coordinates {
  const T* values;
  Count stride;
  Count features;
  Count count;
};

// The nodes centre + half_width nodes[i] along one feature. weights[i] is the reciprocal of the
// product of nodes[i] - nodes[j] over all other j.
template <class T>
struct Axis {
  Count order;
  T centre;
  T half_width;
  const T* nodes;
  const T* weights;
};

// Every combination of one node from each axis. The last axis varies fastest.
template <class T>
struct Grid {
  Count features;
  Axis<T> axes[kFewFeatures];
};
// The routines on grids take this many vectors of sources, or of targets, at a time. Their scratch
// holds that many for each node of each axis, of the first two axes together, and of the last two.
inline constexpr Count kGridSourceVectors = 32;
inline constexpr Count kGridTargetVectors = 4;

template <class T>
struct Routines {
  Count lanes;  // elements in a vector
  Count strip;  // elements across one strip of a dense panel

  // out[r][c] = sum over k of term(rows[r][k], column c's k-th feature).
  // A dense panel is a sequence of strips, each laid out [depth][strip].
  void (*dense_measure[kTerms])(const T* rows, Count row_stride, const T* panel, Count depth,
                                Shape shape, T* out);
  // A sparse panel is laid out [feature][shape.stride].
  void (*sparse_measure[kTerms])(SparseRows<T> rows, const T* panel, Shape shape, T* out);
  void (*indexed_measure[kTerms])(SparseRows<T> rows, Postings<T> index, Shape shape, T* out);

  // max(0, row_self[r] + column_self[c] - 2 in[r][c]), and exp(-gamma times that).
  void (*distance)(const T* in, const T* row_self, const T* column_self, Shape shape, T* out);
  void (*gaussian)(const T* in, const T* row_self, const T* column_self, T gamma, Shape shape,
                   T* out);
  // For one row of a block: lists the columns whose distance is not at least `share` times
  // |row_self| + |column_self[c]|, and returns their number.
  Count (*cancelled)(const T* in, T row_self, const T* column_self, T share, Count vectors,
                     std::int32_t* columns);
  // in[r][c] / max(least, row_self[r] + column_self[c] - in[r][c]).
  void (*tanimoto)(const T* in, const T* row_self, const T* column_self, T least, Shape shape,
                   T* out);
  void (*exp)(const T* in, T factor, Shape shape, T* out);
  void (*affine)(const T* in, T factor, T offset, Shape shape, T* out);
  void (*integer_power)(const T* in, Count exponent, Shape shape, T* out);
  // Zero in place of each value that is no larger in size than `least`.
  void (*flush)(const T* in, T least, Shape shape, T* out);
  void (*sqrt)(const T* in, Shape shape, T* out);
  void (*tanh)(const T* in, Shape shape, T* out);
  void (*add)(const T* left, const T* right, Shape shape, T* out);
  void (*subtract)(const T* left, const T* right, Shape shape, T* out);
  void (*multiply)(const T* left, const T* right, Shape shape, T* out);
  void (*scale_both_ways)(const T* in, const T* row_scale, const T* column_scale, Shape shape,
                          T* out);

  // out[c][offset + r] = in[r][c], for the first `columns` columns. `out` has no padding.
  void (*transpose)(const T* in, Shape shape, Count columns, T* const* out, Count offset);

  // sums[r] += sum over c of in[r][c] weights[c].
  void (*project)(const T* in, const T* weights, Shape shape, double* sums);
  // sums[c] += sum over r of weights[r] rows[r][c], in float64 throughout.
  void (*combine_rows)(const T* const* rows, const double* weights, Count count, Count vectors,
                       double* sums);
  // sums[c] += sum over k below shape.rows of weights[k] in[rows[k]][c], which is first added up in
  // T.
  void (*combine_some)(const T* in, Shape shape, const std::uint8_t* rows, const T* weights,
                       double* sums);
  // sums[c] += sum over sources of weight 2^(-|source - target c|^2 / 2). The scratch memory has
  // kScratchBytesPerFeature for each row of the panel.
  void (*add_to_cluster)(ClusterView<T> cluster, SourceView<T> sources, void* scratch,
                         double* sums);

  // row . vector, and vector += factor row, for `length` elements with no padding.
  double (*dot)(const T* row, const double* vector, Count length);
  void (*add_scaled)(const T* row, double factor, Count length, double* vector);

  // out = (in - centre) scale, for `length` elements with no padding. Returns out's squared norm.
  double (*centre_doubles)(const double* in, const double* centre, double scale, Count length,
                           T* out);
  double (*centre_floats)(const float* in, const double* centre, double scale, Count length,
                          T* out);
  // Keeps the candidates whose point has a squared distance below its reach from a box, and
  // returns their number. Points are `vectors` vectors long. `to_centre` gets, for each one kept,
  // its squared distance from the centre of the box.
  Count (*within_reach)(const T* points, const T* reach, const std::int32_t* candidates,
                        Count count, const T* centre, const T* half_width, Count vectors,
                        std::int32_t* kept, T* to_centre);

  // With g(x, z) = 2^(-|x - z|^2): out[c] = g(point `row`, point c), in whole vectors.
  void (*gaussian_row)(Coordinates<T> points, Count row, T* out);
  // sums[t] += sum over s of weights[s] g(target t, source s). `sums` has no padding.
  void (*add_gaussians)(WeightedPoints<T> sources, Coordinates<T> targets, double* sums);
  // The same, with the nodes of a grid as the targets.
  void (*add_gaussians_on_grid)(WeightedPoints<T> sources, const Grid<T>& grid, T* scratch,
                                double* sums);
  // sums[t] += the polynomial through `values` on the grid, at target t. `sums` has no padding.
  void (*add_interpolated)(const Grid<T>& grid, const T* values, Coordinates<T> targets, T* scratch,
                           double* sums);

  // gradient += step (rising_row - falling_row), then the worst violation.
  Violation<T> (*step_and_scan)(T* gradient, T step, const T* rising_row, const T* falling_row,
                                Movable<T> movable, Count vectors);
  Violation<T> (*scan)(const T* gradient, Movable<T> movable, Count vectors);
  // The variable whose fall, paired with the riser's rise, lowers the objective most; or -1.
  Count (*best_partner)(const T* gradient, const T* fall, const T* diagonal, const T* riser_row,
                        T riser_gradient, T riser_diagonal, T least_curvature, Count vectors);
  // out[b] = the least of sign (values + offsets) in the b-th run of `run` elements.
  void (*run_minima)(const T* values, const T* offsets, T sign, Count run, Count runs, T* out);
};

struct Level {
  const char* name;
  Routines<float> float32;
  Routines<double> float64;
};

}  // namespace svmcore::simd
