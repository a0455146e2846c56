#include "predict/predictor.hpp"

#include <array>
#include <cmath>

#include "kernel/value_error.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

constexpr Index kBundle = kBlockRows;
constexpr Index kQueriesAtOnce = 256;
constexpr Index kValuesAtOnce = Index{1} << 18U;
constexpr Index kFewestForFloat32 = 32;

constexpr Index kTrialQueries = 256;

// The bounds on one query's votes, as the duels between its classes are entered.
class Tally {
 public:
  explicit Tally(Index classes) : sure_(classes), possible_(classes) {}

  void clear() {
    std::ranges::fill(sure_, 0);
    std::ranges::fill(possible_, 0);
  }
  // `value` is positive if `first` wins, and may be off by `error`.
  void enter(Index first, Index second, double value, double error) {
    const bool first_wins = value > error;
    const bool second_wins = value < -error;
    sure_[first] += first_wins ? 1 : 0;
    sure_[second] += second_wins ? 1 : 0;
    possible_[first] += second_wins ? 0 : 1;
    possible_[second] += first_wins ? 0 : 1;
  }
  bool has_sure_winner() const {
    const Index leader = std::ranges::max_element(sure_) - sure_.begin();
    for (Index c = 0; c < std::ssize(sure_); ++c) {
      if (c != leader && possible_[c] >= sure_[leader]) return false;
    }
    return true;
  }

 private:
  std::vector<int> sure_;
  std::vector<int> possible_;
};

}  // namespace

Predictor::Predictor(Inputs inputs, Expression expression, std::vector<Index> rows,
                     Indices class_starts, Doubles coefficients)
    : inputs_(std::move(inputs)),
      rows_(std::move(rows)),
      plan_(std::move(expression), inputs_, rows_),
      layout_{std::ssize(class_starts) - 1} {
  const Index count = std::ssize(rows_);
  require(class_starts.back() == count && std::ssize(coefficients) == layout_.slots() * count,
          "the model's arrays do not match each other");
  std::vector<double> sizes(count, 0.0);
  for (Index slot = 0; slot < layout_.slots(); ++slot) {
    for (Index s = 0; s < count; ++s)
      sizes[s] = std::max(sizes[s], std::abs(coefficients[slot * count + s]));
  }
  for (Index c = 0; c < layout_.classes; ++c) {
    class_masses_.push_back(
        std::accumulate(sizes.begin() + class_starts[c], sizes.begin() + class_starts[c + 1], 0.0));
  }
  Index own = 0;
  for (Index bundle = 0; bundle < count; bundle += kBundle) {
    first_run_.push_back(std::ssize(runs_));
    const Index bundle_end = std::min(count, bundle + kBundle);
    for (Index begin = bundle; begin < bundle_end;) {
      while (class_starts[own + 1] <= begin) ++own;
      const Range vectors{begin, std::min(bundle_end, class_starts[own + 1])};
      for (Index slot = 0; slot < layout_.slots(); ++slot) {
        add_run(layout_.pair_in_slot(own, slot), vectors,
                [&](Index s) { return coefficients[slot * count + s]; });
      }
      add_run(layout_.count() + own, vectors, [&](Index s) { return sizes[s]; });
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
  const Index pairs = layout_.count();
  evaluate<double>(
      queries, picked, pairs, team,
      [&](const Points<double>& batch, const double* values, Index stride) {
        for (Index q = 0; q < batch.size(); ++q) {
          for (Index pair = 0; pair < pairs; ++pair) {
            require(std::isfinite(values[pair * stride + q]),
                    "the kernel overflows float64 on X: are its features scaled as in training?");
            out[batch.rows[q] * pairs + pair] = values[pair * stride + q];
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
  const Index pairs = layout_.count();
  const Points<float>& vectors = support<float>(team);
  std::vector<Extent> largest(plan_.frames().size());
  for (Index s = 0; s < vectors.size(); ++s) include_point(plan_, vectors, s, largest);
  // Most RBF values are far below the largest, so its errors are measured against the terms' sizes.
  const bool relative = plan_.is_plain_rbf();
  const double summing = rounding_of(static_cast<double>(vectors.size()) + 2);
  std::vector<std::uint8_t> sure(queries.front().matrix.rows, 0);
  const auto judge = [&](const Points<float>& batch, const double* values, Index stride) {
    Tally tally(std::max<Index>(layout_.classes, 2));
    std::vector<Extent> own(largest.size());
    std::vector<double> errors(std::max<Index>(layout_.classes, 2), 0.0);
    for (Index q = 0; q < batch.size(); ++q) {
      std::ranges::fill(own, Extent{});
      include_point(plan_, batch, q, own);
      const ValueBound bound = bound_values(plan_, own, largest, Precision::float32);
      // The label is to be that of float64, so its errors count too. They are far smaller.
      const double error = bound.error * (1 + 0x1p-20) + 2 * summing * bound.size;
      for (Index c = 0; c < layout_.classes; ++c) {
        const double size = relative ? values[(pairs + c) * stride + q] * bound.size * bound.size : class_masses_[c];
        errors[c] = error * size + 2 * kLeastGaussian * class_masses_[c];
      }
      tally.clear();
      for (Index pair = 0, a = 0, b = 1; pair < pairs; ++pair) {
        const double value = out[batch.rows[q] * pairs + pair] = values[pair * stride + q];
        tally.enter(a, b, value + intercepts[pair], errors[a] + errors[b]);
        if (++b == layout_.classes) b = ++a + 1;
      }
      sure[batch.rows[q]] = tally.has_sure_winner() ? 1 : 0;
    }
  };
  evaluate<float>(queries, picked, pairs + (relative ? layout_.classes : 0), team, judge);
  std::erase_if(picked, [&](Index query) { return sure[query] != 0; });
  return picked;
}

void Predictor::decide_labels(const Inputs& queries, Doubles intercepts, double* out,
                             Team& team) const {
  const Index count = queries.front().matrix.rows;
  require(std::ssize(intercepts) == layout_.count(), "there must be one intercept for each pair");
  // An inverted index gains nothing from narrow values, and many pairs always hold a close call.
  const std::vector<Extent> zeros(plan_.frames().size());
  if (count < kFewestForFloat32 || plan_.has_wide_sparse() || layout_.count() > 1000 ||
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

void vote(const double* values, Index queries, Index classes, double* votes, double* margins) {
  std::fill_n(votes, queries * classes, 0.0);
  std::fill_n(margins, queries * classes, 0.0);
  for (Index q = 0; q < queries; ++q, votes += classes, margins += classes) {
    for (Index a = 0; a < classes; ++a) {
      double wins = 0;
      double sum = 0;
      for (Index b = a + 1; b < classes; ++b, ++values) {
        const auto first_wins = static_cast<double>(*values > 0);
        wins += first_wins;
        sum += *values;
        votes[b] += 1 - first_wins;
        margins[b] -= *values;
      }
      votes[a] += wins;
      margins[a] += sum;
    }
  }
}

}  // namespace svmcore
