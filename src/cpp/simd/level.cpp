// Compiled once for each instruction set, with SVMCORE_LEVEL set to its name.

#include "simd/blocks.hpp"
#include "simd/clusters.hpp"
#include "simd/few_features.hpp"
#include "simd/measures.hpp"
#include "simd/scans.hpp"
#include "simd/single_rows.hpp"

#define SVMCORE_JOIN(left, right) left##right
#define SVMCORE_ENTRY(name) SVMCORE_JOIN(level_, name)
#define SVMCORE_QUOTE(name) #name
#define SVMCORE_NAME(name) SVMCORE_QUOTE(name)

namespace svmcore::simd {
namespace {

template <class T>
constexpr Routines<T> kRoutines = {
    .lanes = kLanes<T>,
    .strip = kStripVectors * kLanes<T>,
    .dense_measure = {dense_measure<Term::product, T>, dense_measure<Term::minimum, T>,
                      dense_measure<Term::harmonic, T>},
    .sparse_measure = {sparse_measure<Term::product, T>, sparse_measure<Term::minimum, T>,
                       sparse_measure<Term::harmonic, T>},
    .indexed_measure = {indexed_measure<Term::product, T>, indexed_measure<Term::minimum, T>,
                        indexed_measure<Term::harmonic, T>},
    .distance = distance<T>,
    .gaussian = gaussian<T>,
    .cancelled = cancelled<T>,
    .tanimoto = tanimoto<T>,
    .exp = exp<T>,
    .affine = affine<T>,
    .integer_power = integer_power<T>,
    .flush = flush<T>,
    .sqrt = sqrt<T>,
    .tanh = tanh<T>,
    .add = add<T>,
    .subtract = subtract<T>,
    .multiply = multiply<T>,
    .scale_both_ways = scale_both_ways<T>,
    .transpose = transpose<T>,
    .project = project<T>,
    .combine_rows = combine_rows<T>,
    .combine_some = combine_some<T>,
    .add_to_cluster = add_to_cluster<T>,
    .dot = dot<T>,
    .add_scaled = add_scaled<T>,
    .centre_doubles = centre_row<double, T>,
    .centre_floats = centre_row<float, T>,
    .within_reach = within_reach<T>,
    .gaussian_row = gaussian_row<T>,
    .add_gaussians = add_gaussians<T>,
    .add_gaussians_on_grid = add_gaussians_on_grid<T>,
    .add_interpolated = add_interpolated<T>,
    .step_and_scan = step_and_scan<T>,
    .scan = scan<T>,
    .best_partner = best_partner<T>,
    .run_minima = run_minima<T>,
};

constexpr Level kLevel = {SVMCORE_NAME(SVMCORE_LEVEL), kRoutines<float>, kRoutines<double>};

}  // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): declared in simd/dispatch.cpp
const Level& SVMCORE_ENTRY(SVMCORE_LEVEL)() { return kLevel; }

}  // namespace svmcore::simd
