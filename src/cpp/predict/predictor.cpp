#include "predict/predictor.hpp"

#include <cmath>

#include "predict/rough_errors.hpp"
#include "predict/vote.hpp"

namespace svmcore {
namespace {

constexpr Index kFewestForFloat32 = 32;
constexpr Index kTrialQueries = 256;
// Looking for equal queries costs about as much as reading this many rows.
constexpr double kRowsPerSearch = 50;
// Duels need so many queries for each class, and a third of all vectors for each class in memory.
constexpr Index kQueriesPerClass = 12;
constexpr Index kMostClassesForDuels = 1024;
// Kernel values below this share of the largest are far below the rounding errors of the others.
constexpr double kVanishing = 0x1p-64;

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

// From values[function][place in the batch] to out[query][function], a few cache lines at a time.
void write_by_query(const double* values, Index stride, Indices queries, Index functions,
                    double* out) {
  constexpr Index kAtOnce = 8;
  for (Index first = 0; first < functions; first += kAtOnce) {
    for (Index q = 0; q < std::ssize(queries); ++q) {
      for (Index f = first; f < std::min(first + kAtOnce, functions); ++f)
        out[queries[q] * functions + f] = values[f * stride + q];
    }
  }
}

Scheme checked(Scheme scheme, Indices rows, Indices class_starts, Doubles coefficients) {
  require(std::ssize(class_starts) == scheme.classes() + 1 &&
              class_starts.back() == std::ssize(rows) &&
              std::ssize(coefficients) == scheme.slots() * std::ssize(rows),
          "the model's arrays do not match each other");
  return scheme;
}

}  // namespace

Predictor::Predictor(Inputs inputs, Expression expression, Indices rows, Scheme scheme,
                     Indices class_starts, Doubles coefficients)
    : scheme_(checked(std::move(scheme), rows, class_starts, coefficients)),
      support_(std::move(inputs), std::move(expression), rows, class_starts, coefficients,
               scheme_.slots()),
      expansion_(all_functions()) {}

Expansion Predictor::all_functions() const {
  std::vector<Index> function_in_slot(scheme_.classes() * scheme_.slots());  // [class][slot]
  for (const Part& part : scheme_.parts()) {
    for (Index c = part.classes.begin; c < part.classes.end; ++c)
      function_in_slot[c * scheme_.slots() + part.slot] = part.function;
  }
  return {support_, index_range(0, support_.size()), [&](Index own) {
            std::vector<Expansion::Share> shares;
            shares.reserve(scheme_.slots() + 1);
            for (Index slot = 0; slot < scheme_.slots(); ++slot) {
              shares.push_back({function_in_slot[own * scheme_.slots() + slot],
                                [this, slot](Index v) { return support_.coefficient(slot, v); }});
            }
            RoughErrors::add_share(support_, functions() + own, shares);
            return shares;
          }};
}

void Predictor::once_for_equal_queries(
    const Inputs& queries, double* out, Team& team,
    const std::function<void(std::vector<Index>)>& decide) const {
  const KernelPlan& plan = support_.plan();
  plan.check_compatible(queries);
  std::vector<Index> picked = index_range(0, queries.front().matrix.rows);
  if (std::ssize(picked) < kFewestForFloat32 ||
      expansion_.cycles() < kRowsPerSearch * plan.cycles_per_row() / 2)
    return decide(std::move(picked));
  const std::vector<Index> first = first_equal_rows(plan, queries, picked, {}, team);
  std::erase_if(picked, [&](Index query) { return first[query] != query; });
  decide(std::move(picked));
  for (Index query = 0; query < std::ssize(first); ++query) {
    if (first[query] != query)
      std::copy_n(out + first[query] * functions(), functions(), out + query * functions());
  }
}

void Predictor::decide_exactly(const Inputs& queries, Indices picked, double* out,
                               Team& team) const {
  const Index count = functions();
  const auto write = [&](const Points<double>& batch, const double* values, Index stride) {
    write_by_query(values, stride, batch.rows, count, out);
    for (const Index query : batch.rows) {
      require(std::ranges::all_of(Doubles(out + query * count, count),
                                  [](double value) { return std::isfinite(value); }),
              "the kernel overflows float64 on X: are its features scaled as in training?");
    }
  };
  const double negligible = support_.decay() ? kVanishing * support_.decay()->peak() : 0;
  expansion_.evaluate<double>(queries, picked, count, negligible, team, write);
}

void Predictor::decide(const Inputs& queries, double* out, Team& team) const {
  once_for_equal_queries(queries, out, team, [&](const std::vector<Index>& picked) {
    decide_exactly(queries, picked, out, team);
  });
}

// Returns those of the `picked` queries whose labels are in doubt.
std::vector<Index> Predictor::decide_roughly(const Inputs& queries, std::vector<Index> picked,
                                             Doubles intercepts, double* out, Team& team) const {
  const Index count = functions();
  std::vector<std::uint8_t> sure(queries.front().matrix.rows, 0);
  const auto judge = [&](const Points<float>& batch, const double* values, Index stride) {
    Tally tally(scheme_.classes());
    RoughErrors bounds(support_, team);
    write_by_query(values, stride, batch.rows, count, out);
    for (Index q = 0; q < batch.size(); ++q) {
      const double* sums = out + batch.rows[q] * count;
      const Doubles errors = bounds.of(batch, q, values + count * stride + q, stride);
      sure[batch.rows[q]] =
          label_is_sure(scheme_, Doubles(sums, count), intercepts, errors, tally) ? 1 : 0;
    }
  };
  expansion_.evaluate<float>(queries, picked, count + scheme_.classes(),
                             RoughErrors::negligible(support_), team, judge);
  std::erase_if(picked, [&](Index query) { return sure[query] != 0; });
  return picked;
}

bool Predictor::suits_float32() const {
  const KernelPlan& plan = support_.plan();
  const std::vector<Extent> zeros(plan.frames().size());
  const auto in_range = [](double mass) { return mass == 0 || (mass > 1e-15 && mass < 1e15); };
  return !plan.is_external() && std::ranges::all_of(support_.masses(), in_range) &&
         std::isfinite(bound_values(plan, zeros, zeros, Precision::float32).error);
}

// An inverted index needs more queries at once than one class has.
const Duels* Predictor::duels_for(Index queries, Team& team) const {
  const Index classes = scheme_.classes();
  if (!scheme_.votes() || classes > kMostClassesForDuels || queries < kQueriesPerClass * classes ||
      support_.plan().has_wide_sparse())
    return nullptr;
  const Duels& duels = duels_.get([&] { return Duels(support_, scheme_, team); });
  return duels.cycles() < expansion_.cycles() ? &duels : nullptr;
}

void Predictor::decide_labels(const Inputs& queries, Doubles intercepts, double* out,
                              Team& team) const {
  require(std::ssize(intercepts) == functions(), "there must be one intercept for each function");
  if (queries.front().matrix.rows < kFewestForFloat32 || !suits_float32())
    return decide(queries, out, team);
  once_for_equal_queries(queries, out, team, [&](std::vector<Index> open) {
    if (const Duels* duels = duels_for(std::ssize(open), team))
      open = duels->settle(queries, open, intercepts, out, team);
    // The first queries show whether float32 settles enough of them to pay.
    const auto middle = open.begin() + std::min(std::ssize(open), kTrialQueries * team.size());
    std::vector<Index> doubtful =
        decide_roughly(queries, {open.begin(), middle}, intercepts, out, team);
    std::vector<Index> rest(middle, open.end());
    if (2 * std::ssize(doubtful) < middle - open.begin())
      rest = decide_roughly(queries, std::move(rest), intercepts, out, team);
    doubtful.insert(doubtful.end(), rest.begin(), rest.end());
    decide_exactly(queries, doubtful, out, team);
  });
}

}  // namespace svmcore
