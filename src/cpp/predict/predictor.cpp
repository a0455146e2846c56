#include "predict/predictor.hpp"

#include <array>
#include <cmath>

#include "kernel/value_error.hpp"
#include "predict/vote.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

constexpr Index kBundle = kBlockRows;
constexpr Index kQueriesAtOnce = 256;
constexpr Index kValuesAtOnce = Index{1} << 18U;
constexpr Index kFewestForFloat32 = 32;

constexpr Index kTrialQueries = 256;

// What the vectors of class c add to any of the sums may be off by errors[c].
bool label_is_sure(const Scheme& scheme, Doubles sums, Doubles intercepts, Doubles errors,
                   Tally& tally) {
  tally.clear();
  for (Index function = 0; function < scheme.functions(); ++function) {
    const std::span<const Part> parts = scheme.parts_of(function);
    double error = 0;
    for (const Part& part : parts) {
      for (Index c = part.classes.begin; c < part.classes.end; ++c) error += errors[c];
    }
    const double value = sums[function] + intercepts[function];
    if (scheme.votes()) {
      const double for_first = value * static_cast<double>(parts[0].sign);
      tally.enter(parts[0].classes.begin, parts[1].classes.begin, for_first, error);
    } else if (!(std::abs(value) > error)) {
      return false;
    }
  }
  return !scheme.votes() || tally.has_sure_winner();
}

}  // namespace

Predictor::Predictor(Inputs inputs, Expression expression, std::vector<Index> rows, Scheme scheme,
                     Indices class_starts, Doubles coefficients)
    : inputs_(std::move(inputs)),
      rows_(std::move(rows)),
      plan_(std::move(expression), inputs_, rows_),
      scheme_(std::move(scheme)) {
  const Index count = std::ssize(rows_);
  require(std::ssize(class_starts) == scheme_.classes() + 1 && class_starts.back() == count &&
              std::ssize(coefficients) == scheme_.slots() * count,
          "the model's arrays do not match each other");
  std::vector<double> sizes(count, 0.0);
  for (Index slot = 0; slot < scheme_.slots(); ++slot) {
    for (Index s = 0; s < count; ++s)
      sizes[s] = std::max(sizes[s], std::abs(coefficients[slot * count + s]));
  }
  for (Index c = 0; c < scheme_.classes(); ++c) {
    class_masses_.push_back(
        std::accumulate(sizes.begin() + class_starts[c], sizes.begin() + class_starts[c + 1], 0.0));
  }
  std::vector<Index> function_in_slot(scheme_.classes() * scheme_.slots());  // [class][slot]
  for (const Part& part : scheme_.parts()) {
    for (Index c = part.classes.begin; c < part.classes.end; ++c) {
      function_in_slot[c * scheme_.slots() + part.slot] = part.function;
    }
  }
  Index own = 0;
  for (Index bundle = 0; bundle < count; bundle += kBundle) {
    first_run_.push_back(std::ssize(runs_));
    const Index bundle_end = std::min(count, bundle + kBundle);
    for (Index begin = bundle; begin < bundle_end;) {
      while (class_starts[own + 1] <= begin) ++own;
      const Range vectors{begin, std::min(bundle_end, class_starts[own + 1])};
      for (Index slot = 0; slot < scheme_.slots(); ++slot) {
        add_run(function_in_slot[own * scheme_.slots() + slot], vectors,
                [&](Index s) { return coefficients[slot * count + s]; });
      }
      add_run(scheme_.functions() + own, vectors, [&](Index s) { return sizes[s]; });
      begin = vectors.end;
    }
  }
  first_run_.push_back(std::ssize(runs_));
}

void Predictor::add_run(Index output, Range vectors,
                        const std::function<double(Index)>& coefficient) {
  Run run{output, std::ssize(term_vectors_), 0};
  for (Index s = vectors.begin; s < vectors.end; ++s) {
    const double value = coefficient(s);
    if (value == 0) continue;
    term_vectors_.push_back(s);
    term_coefficients_.push_back(value);
    ++run.terms;
  }
  if (run.terms > 0) runs_.push_back(run);
}

template <class T>
const Points<T>& Predictor::support(Team& team) const {
  return std::get<MadeOnce<Points<T>>>(support_).get(
      [&] { return Gram<T>(plan_).points(inputs_, rows_, team); });
}

template <class T>
void Predictor::add_block(const Block<T>& block, Index outputs, double* values,
                          Index stride) const {
  const auto combine_rows = simd::routines<T>().combine_rows;
  const Index last_bundle = ceil_div(block.first_row + block.shape.rows, kBundle);
  for (Index r = first_run_[block.first_row / kBundle]; r < first_run_[last_bundle]; ++r) {
    const Run& run = runs_[r];
    if (run.output >= outputs) continue;
    std::array<const T*, kBundle> rows;
    for (Index t = 0; t < run.terms; ++t) {
      rows[t] = block.row(term_vectors_[run.first_term + t] - block.first_row);
    }
    combine_rows(rows.data(), term_coefficients_.data() + run.first_term, run.terms,
                 block.shape.vectors, values + run.output * stride + block.first_column);
  }
}

template <class T>
void Predictor::evaluate(const Inputs& queries, Indices picked, Index outputs, Team& team,
                         const Use<T>& use) const {
  if (picked.empty()) return;
  const Gram<T> gram(plan_);
  const Points<T>& vectors = support<T>(team);
  const Index group = simd::kPanelVectors * simd::routines<T>().lanes;
  const Index at_once = std::clamp(kValuesAtOnce / outputs / group * group, group, kQueriesAtOnce);
  const bool wants_many = plan_.uses(Measure::Kind::callback) || plan_.has_wide_sparse();
  const double cycles = gram.cycles_for(vectors.size()) + plan_.cycles_per_row() +
                        static_cast<double>(std::ssize(term_vectors_) + 4 * outputs);
  team.split(std::ssize(picked), cycles, wants_many ? at_once : group, [&](Index begin, Index end) {
    Buffer<double> values;
    Team alone(1);
    for (Index first = begin; first < end; first += at_once) {
      const Indices batch = picked.subspan(first, std::min(at_once, end - first));
      const Index stride = round_up(std::ssize(batch), simd::routines<T>().lanes);
      values.make_room(outputs * stride);
      std::fill_n(values.data(), outputs * stride, 0.0);
      const Panels<T> panels = gram.panels(queries, {batch.begin(), batch.end()}, alone);
      gram.scan(vectors, 0, vectors.size(), panels, team,
                [&](const Block<T>& block) { add_block(block, outputs, values.data(), stride); });
      use(panels.points, values.data(), stride);
    }
  });
}

void Predictor::decide_exactly(const Inputs& queries, Indices picked, double* out,
                               Team& team) const {
  const Index functions = scheme_.functions();
  evaluate<double>(
      queries, picked, functions, team,
      [&](const Points<double>& batch, const double* values, Index stride) {
        for (Index q = 0; q < batch.size(); ++q) {
          for (Index f = 0; f < functions; ++f) {
            require(std::isfinite(values[f * stride + q]),
                    "the kernel overflows float64 on X: are its features scaled as in training?");
            out[batch.rows[q] * functions + f] = values[f * stride + q];
          }
        }
      });
}

void Predictor::decide(const Inputs& queries, double* out, Team& team) const {
  plan_.check_compatible(queries);
  decide_exactly(queries, index_range(0, queries.front().matrix.rows), out, team);
}

// Returns those of the `picked` queries whose labels are in doubt.
std::vector<Index> Predictor::decide_roughly(const Inputs& queries, std::vector<Index> picked,
                                             Doubles intercepts, double* out, Team& team) const {
  const Index functions = scheme_.functions();
  const Points<float>& vectors = support<float>(team);
  std::vector<Extent> largest(plan_.frames().size());
  for (Index s = 0; s < vectors.size(); ++s) include_point(plan_, vectors, s, largest);
  // Most RBF values are far below the largest, so its errors are measured against the terms' sizes.
  const bool relative = plan_.is_plain_rbf();
  const double summing = rounding_of(static_cast<double>(vectors.size()) + 2);
  std::vector<std::uint8_t> sure(queries.front().matrix.rows, 0);
  const auto judge = [&](const Points<float>& batch, const double* values, Index stride) {
    Tally tally(scheme_.classes());
    std::vector<Extent> own(largest.size());
    std::vector<double> errors(scheme_.classes(), 0.0);
    for (Index q = 0; q < batch.size(); ++q) {
      std::ranges::fill(own, Extent{});
      include_point(plan_, batch, q, own);
      const ValueBound bound = bound_values(plan_, own, largest, Precision::float32);
      // The label is to be that of float64, so its errors count too. They are far smaller.
      const double error = bound.error * (1 + 0x1p-20) + 2 * summing * bound.size;
      for (Index c = 0; c < scheme_.classes(); ++c) {
        const double size = relative
                                ? values[(functions + c) * stride + q] * bound.size * bound.size
                                : class_masses_[c];
        errors[c] = error * size + 2 * kLeastGaussian * class_masses_[c];
      }
      for (Index f = 0; f < functions; ++f)
        out[batch.rows[q] * functions + f] = values[f * stride + q];
      const Doubles sums(out + batch.rows[q] * functions, functions);
      sure[batch.rows[q]] = label_is_sure(scheme_, sums, intercepts, errors, tally) ? 1 : 0;
    }
  };
  evaluate<float>(queries, picked, functions + (relative ? scheme_.classes() : 0), team, judge);
  std::erase_if(picked, [&](Index query) { return sure[query] != 0; });
  return picked;
}

void Predictor::decide_labels(const Inputs& queries, Doubles intercepts, double* out,
                              Team& team) const {
  const Index count = queries.front().matrix.rows;
  require(std::ssize(intercepts) == scheme_.functions(),
          "there must be one intercept for each function");
  // An inverted index gains nothing from narrow values, and many functions always hold a close
  // call.
  const std::vector<Extent> zeros(plan_.frames().size());
  if (count < kFewestForFloat32 || plan_.has_wide_sparse() || scheme_.functions() > 1000 ||
      plan_.is_external() ||
      std::isinf(bound_values(plan_, zeros, zeros, Precision::float32).error)) {
    decide(queries, out, team);
    return;
  }
  plan_.check_compatible(queries);
  // The first queries show whether float32 settles enough of them to pay.
  const Index trial = std::min(count, kTrialQueries * team.size());
  std::vector<Index> doubtful =
      decide_roughly(queries, index_range(0, trial), intercepts, out, team);
  std::vector<Index> rest = index_range(trial, count);
  if (2 * std::ssize(doubtful) < trial)
    rest = decide_roughly(queries, std::move(rest), intercepts, out, team);
  doubtful.insert(doubtful.end(), rest.begin(), rest.end());
  decide_exactly(queries, doubtful, out, team);
}

}  // namespace svmcore
