#include "kernel/precise_sums.hpp"

#include "base/ball.hpp"

namespace svmcore {
namespace {

constexpr Index kTargetsAtOnce = 32;
constexpr Index kTermsAtOnce = 256;
constexpr double kCyclesPerValue = 100;  // in units of Gram's

struct Entry {
  Index column;
  double value;
};

// One row of every table, with the factors of the kernel's normalize nodes.
struct Sample {
  std::vector<std::vector<Entry>> entries;  // by measure
  std::vector<Ball<DoubleDouble>> scales;
};

// Calls visit(x, z) for each column in which either row has an entry.
template <class Visit>
void for_each_column(std::span<const Entry> left, std::span<const Entry> right, Visit visit) {
  auto other = right.begin();
  for (const Entry& entry : left) {
    for (; other != right.end() && other->column < entry.column; ++other) visit(0.0, other->value);
    const bool shared = other != right.end() && other->column == entry.column;
    visit(entry.value, shared ? (other++)->value : 0.0);
  }
  for (; other != right.end(); ++other) visit(0.0, other->value);
}

// The kernel between two samples, in ball arithmetic.
template <class Number>
class PairAlgebra {
 public:
  using Value = Ball<Number>;

  explicit PairAlgebra(const KernelPlan& plan) : plan_(plan), stack_(plan.stack_depth()) {}

  // `external` has the value of each precomputed or callable measure.
  Value between(const Sample& left, const Sample& right, const double* external) {
    left_ = &left;
    right_ = &right;
    external_ = external;
    normalization_ = 0;
    return plan_.expression().evaluate(*this, stack_.data());
  }

  void find_scales(Sample& sample) {
    const std::vector<double> unused(plan_.frames().size(), 0.0);
    unfinished_ = &sample;
    between(sample, sample, unused.data());
    unfinished_ = nullptr;
  }

  Value similarity(Index m) const {
    switch (plan_.frames()[m].measure.kind) {
      case Measure::Kind::product: return sum(m, [](Number x, Number z) { return x * z; });
      case Measure::Kind::minimum:
        return sum(m, [](double x, double z) { return Number{std::min(x, z)}; });
      case Measure::Kind::harmonic:
        return sum(m, [](Number x, Number z) { return x * z * 2.0 / (x + z); });
      case Measure::Kind::lookup:
      case Measure::Kind::callback: break;
    }
    return {external_[m]};
  }

  Value distance(Index m) const {
    const Measure::Kind kind = plan_.frames()[m].measure.kind;
    return sum(m, [kind](double x, double z) {
      const Number difference = Number{std::max(x, z)} - std::min(x, z);
      if (kind == Measure::Kind::minimum) return difference;
      const Number square = difference * difference;
      return kind == Measure::Kind::product ? square : square / (Number{x} + z);
    });
  }

  Value gaussian(Index m, double gamma) const { return exp(distance(m), -gamma); }
  Value tanimoto(Index m) const {
    const Value shared = similarity(m);
    Value either = shared + distance(m);
    if (static_cast<double>(either.centre) < kLeastUnion) either.centre = kLeastUnion;
    return shared * either.reciprocal();
  }
  static Value exp(const Value& x, double factor) { return (x * Value{factor}).exponential(); }
  static Value affine(const Value& x, double factor, double offset) {
    return x * Value{factor} + Value{offset};
  }
  static Value power(const Value& x, double exponent) {
    return is_whole_power(exponent) ? x.whole_power(static_cast<Index>(exponent))
                                    : x.real_power(exponent);
  }
  static Value tanh(const Value& x) { return x.hyperbolic_tangent(); }
  static Value add(const Value& x, const Value& y) { return x + y; }
  static Value multiply(const Value& x, const Value& y) { return x * y; }

  Value normalize(const Value& x) {
    if (unfinished_ != nullptr) {
      const Value scale = static_cast<double>(x.centre) > 0 ? x.real_power(-0.5) : Value{};
      unfinished_->scales.push_back({scale.centre, scale.radius});
    }
    const Index at = normalization_++;
    return x * narrowed(left_->scales[at]) * narrowed(right_->scales[at]);
  }

 private:
  static Value narrowed(const Ball<DoubleDouble>& wide) {
    return {static_cast<Number>(wide.centre), wide.radius + Value::kUnit * wide.size()};
  }

  template <class Term>
  Value sum(Index m, Term term) const {
    Number total = 0.0;
    double sizes = 0;
    double terms = 0;
    for_each_column(left_->entries[m], right_->entries[m], [&](double x, double z) {
      const Number value = term(x, z);
      total = total + value;
      sizes += std::abs(static_cast<double>(value));
      ++terms;
    });
    return {total, rounding_of(terms + 6, Value::kUnit) * sizes};
  }

  const KernelPlan& plan_;
  std::vector<Value> stack_;
  const Sample* left_ = nullptr;
  const Sample* right_ = nullptr;
  Sample* unfinished_ = nullptr;
  const double* external_ = nullptr;
  Index normalization_ = 0;
};

std::vector<Sample> samples_of(const KernelPlan& plan, const Inputs& inputs, Indices rows) {
  PairAlgebra<DoubleDouble> algebra(plan);
  std::vector<Sample> samples(rows.size());
  for (Index k = 0; k < std::ssize(rows); ++k) {
    for (const Frame& frame : plan.frames()) {
      std::vector<Entry>& entries = samples[k].entries.emplace_back();
      if (frame.measure.external()) continue;
      inputs[frame.measure.input].matrix.for_each_nonzero(
          rows[k], [&](Index column, double value) { entries.push_back({column, value}); });
    }
    if (plan.normalizations() > 0) algebra.find_scales(samples[k]);
  }
  return samples;
}

// [source][target][measure], and zero for the measures that are computed here.
std::vector<double> external_values(const KernelPlan& plan, const Inputs& inputs, Indices sources,
                                    Indices targets) {
  const Index measures = std::ssize(plan.frames());
  std::vector<double> block(sources.size() * targets.size());
  std::vector<double> values(block.size() * measures, 0.0);
  for (Index m = 0; m < measures; ++m) {
    const Measure& measure = plan.frames()[m].measure;
    if (!measure.external()) continue;
    inputs[measure.input].read_block(sources, targets, block.data());
    for (Index at = 0; at < std::ssize(block); ++at) values[at * measures + m] = block[at];
  }
  return values;
}

void sum_for(const KernelPlan& plan, const Inputs& inputs, Indices targets,
             std::span<const KernelTerm> terms, double for_each_term, Bounded* out, Team& team) {
  PairAlgebra<double> narrow(plan);
  PairAlgebra<DoubleDouble> wide(plan);
  const std::vector<Sample> own = samples_of(plan, inputs, targets);
  std::vector<CompensatedSum> sums(targets.size());
  std::vector<double> errors(targets.size(), 0.0);
  for (Index first = 0; first < std::ssize(terms); first += kTermsAtOnce) {
    const auto batch = terms.subspan(first, std::min(kTermsAtOnce, std::ssize(terms) - first));
    std::vector<Index> rows(batch.size());
    std::ranges::transform(batch, rows.begin(), &KernelTerm::row);
    const std::vector<Sample> others = samples_of(plan, inputs, rows);
    const std::vector<double> given = external_values(plan, inputs, rows, targets);
    const double* external = given.data();
    for (Index s = 0; s < std::ssize(batch); ++s) {
      team.checkpoint();
      const double size = std::abs(batch[s].coefficient);
      for (Index t = 0; t < std::ssize(own); ++t, external += plan.frames().size()) {
        const Ball<double> rough = narrow.between(own[t], others[s], external);
        const Ball<DoubleDouble> value = size * rough.radius <= for_each_term
                                             ? Ball<DoubleDouble>{rough.centre, rough.radius}
                                             : wide.between(own[t], others[s], external);
        sums[t].add(value.centre * batch[s].coefficient);
        errors[t] +=
            size * (value.radius + value.size() * (batch[s].uncertainty + DoubleDouble::kUnit));
      }
    }
  }
  for (Index t = 0; t < std::ssize(own); ++t) {
    out[t] = sums[t].bounded();
    out[t].error += errors[t];
  }
}

}  // namespace

std::vector<Bounded> precise_sums(const KernelPlan& plan, const Inputs& inputs, Indices targets,
                                  std::span<const KernelTerm> terms, double accuracy,
                                  const Deadline& deadline, Team& team) {
  std::vector<Bounded> sums(targets.size());
  const auto count = static_cast<double>(terms.size());
  team.split(
      std::ssize(targets), count * kCyclesPerValue * plan.cycles_per_value(), kTargetsAtOnce,
      [&](Index begin, Index end) {
        for (Index first = begin; first < end && !deadline.overdue(); first += kTargetsAtOnce) {
          sum_for(plan, inputs, targets.subspan(first, std::min(kTargetsAtOnce, end - first)),
                  terms, accuracy / count, &sums[first], team);
        }
      });
  deadline.throw_if_overdue();
  return sums;
}

}  // namespace svmcore
