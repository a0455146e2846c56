// Products in twice the precision. They read the caller's own rows, because centring rounds.

#include "linear/design.hpp"

namespace svmcore::linear {
namespace {

constexpr double kCyclesPerTerm = 20;

}  // namespace

void Design::multiply_exactly(Doubles w, Vector& out, Vector& errors, TimedTeam& team) const {
  const Index functions = std::ssize(w) / columns();
  Vector coef(functions * matrix_.columns, 0.0);
  Vector intercepts(functions);
  for (Index k = 0; k < functions; ++k) {
    intercepts[k] = export_function(&w[k], functions, &coef[k * matrix_.columns]);
  }
  out.resize(rows_ * functions);
  errors.assign(rows_, 0.0);
  const double cycles = kCyclesPerTerm * matrix_.stored_per_row() * static_cast<double>(functions);
  team.split(rows_, cycles, 1, [&](Index begin, Index end) {
    for (Index at = begin * functions; at < end * functions; ++at) {
      const Index i = at / functions;
      const double* own = &coef[at % functions * matrix_.columns];
      CompensatedSum sum;
      sum.add(intercepts[at % functions]);
      matrix_.for_each_nonzero(sources_[i],
                               [&](Index column, double x) { sum.add_product(x, own[column]); });
      out[at] = sum.bounded().value;
      errors[i] = std::max(errors[i], sum.bounded().error);
    }
  });
}

std::vector<Bounded> Design::transposed_exactly(Doubles beta, Doubles low, bool centred,
                                                TimedTeam& team) const {
  const Index functions = std::ssize(beta) / rows_;
  const auto rows_per_check = static_cast<Index>(1e5 / (matrix_.stored_per_row() + 1)) + 1;
  std::vector<Bounded> out(columns() * functions);
  team.run(functions, [&](Index k) {
    std::vector<CompensatedSum> sums(matrix_.columns);
    CompensatedSum total;
    for (Index i = 0; i < rows_; ++i) {
      if (i % rows_per_check == 0) team.checkpoint();
      for (const double part : {beta[i * functions + k], low[i * functions + k]}) {
        if (part == 0) continue;
        total.add(part);
        matrix_.for_each_nonzero(
            sources_[i], [&](Index column, double x) { sums[column].add_product(x, part); });
      }
    }
    if (bias_ != Bias::none) out[k] = total.bounded();
    for (Index j = 1; j < columns(); ++j) {
      CompensatedSum& sum = sums[origins_[j]];
      const double centre = centred && j < std::ssize(centres_) ? centres_[j] : 0;
      sum.add_product(-centre, total.value().high);
      sum.add_product(-centre, total.value().low);
      out[j * functions + k] = sum.bounded();
      out[j * functions + k].error += std::abs(centre) * total.error();
    }
  });
  return out;
}

}  // namespace svmcore::linear
