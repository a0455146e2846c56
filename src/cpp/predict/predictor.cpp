#include "predict/predictor.hpp"

#include <array>
#include <cmath>

#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

constexpr Index kBundle = kBlockRows;
constexpr Index kQueriesAtOnce = 256;
constexpr Index kValuesAtOnce = Index{1} << 18U;

}  // namespace

Predictor::Predictor(Inputs inputs, Expression expression, std::vector<Index> rows,
                     Indices class_starts, Doubles coefficients, Team& team)
    : inputs_(std::move(inputs)),
      plan_(std::move(expression), inputs_, rows),
      layout_{std::ssize(class_starts) - 1},
      support_(Gram<double>(plan_).points(inputs_, std::move(rows), team)) {
  const Index count = support_.size();
  require(class_starts.back() == count && std::ssize(coefficients) == layout_.slots() * count,
          "the model's arrays do not match each other");
  Index own = 0;
  for (Index bundle = 0; bundle < count; bundle += kBundle) {
    first_run_.push_back(std::ssize(runs_));
    const Index bundle_end = std::min(count, bundle + kBundle);
    for (Index begin = bundle; begin < bundle_end;) {
      while (class_starts[own + 1] <= begin) ++own;
      const Index end = std::min(bundle_end, class_starts[own + 1]);
      for (Index slot = 0; slot < layout_.slots(); ++slot) {
        Run run{layout_.pair_in_slot(own, slot), std::ssize(term_vectors_), 0};
        for (Index s = begin; s < end; ++s) {
          if (coefficients[slot * count + s] == 0) continue;
          term_vectors_.push_back(s);
          term_coefficients_.push_back(coefficients[slot * count + s]);
          ++run.terms;
        }
        if (run.terms > 0) runs_.push_back(run);
      }
      begin = end;
    }
  }
  first_run_.push_back(std::ssize(runs_));
}

double Predictor::cycles_per_query() const {
  return 2 * plan_.cycles_per_value() * static_cast<double>(support_.size()) +
         static_cast<double>(std::ssize(term_vectors_) + 4 * layout_.count()) +
         plan_.cycles_per_row();
}

void Predictor::add_block(const Block<double>& block, double* values, Index stride) const {
  const auto combine_rows = simd::routines<double>().combine_rows;
  const Index last_bundle = ceil_div(block.first_row + block.shape.rows, kBundle);
  for (Index r = first_run_[block.first_row / kBundle]; r < first_run_[last_bundle]; ++r) {
    const Run& run = runs_[r];
    std::array<const double*, kBundle> rows;
    for (Index t = 0; t < run.terms; ++t) {
      rows[t] = block.row(term_vectors_[run.first_term + t] - block.first_row);
    }
    combine_rows(rows.data(), term_coefficients_.data() + run.first_term, run.terms,
                 block.shape.vectors, values + run.pair * stride + block.first_column);
  }
}

void Predictor::decide(const Inputs& queries, double* out, Team& team) const {
  plan_.check_compatible(queries);
  const Gram<double> gram(plan_);
  const Index pairs = layout_.count();
  const Index grain = simd::kPanelVectors * simd::routines<double>().lanes;
  const Index at_once = std::clamp(kValuesAtOnce / pairs / grain * grain, grain, kQueriesAtOnce);
  const bool calls_back = plan_.uses(Measure::Kind::callback);
  team.split(
      queries.front().matrix.rows, cycles_per_query(), calls_back ? at_once : grain,
      [&](Index begin, Index end) {
        Buffer<double> values;
        for (Index first = begin; first < end; first += at_once) {
          const Index count = std::min(at_once, end - first);
          const Index stride = round_up(count, simd::routines<double>().lanes);
          values.make_room(pairs * stride);
          std::fill_n(values.data(), pairs * stride, 0.0);
          Team alone(1);
          const Panels<double> panels =
              gram.panels(queries, index_range(first, first + count), alone);
          gram.scan(support_, 0, support_.size(), panels, team,
                    [&](const Block<double>& block) { add_block(block, values.data(), stride); });
          for (Index q = 0; q < count; ++q) {
            for (Index pair = 0; pair < pairs; ++pair) {
              require(std::isfinite(values[pair * stride + q]),
                      "the kernel overflows float64 on X: are its features scaled as in training?");
              out[(first + q) * pairs + pair] = values[pair * stride + q];
            }
          }
        }
      });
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
