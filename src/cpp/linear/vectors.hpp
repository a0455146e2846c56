#pragma once

#include <algorithm>

#include "linear/timed_team.hpp"
#include "simd/dispatch.hpp"

namespace svmcore::linear {

using Vector = std::vector<double>;

inline double dot(const double* left, const double* right, Index length) {
  return simd::routines<double>().dot(left, right, length);
}
inline double dot(Doubles left, Doubles right) {
  return dot(left.data(), right.data(), std::ssize(left));
}
inline void add_scaled(Doubles from, double factor, Vector& to) {
  simd::routines<double>().add_scaled(from.data(), factor, std::ssize(from), to.data());
}

// The sum of term(range) over [0, count). The cuts are fixed, so threads cannot change it.
template <class Term>
auto sum_over(Index count, Index items_per_cut, TimedTeam& team, Term term) {
  using Sum = decltype(term(Range{}));
  std::vector<Sum> parts(ceil_div(count, items_per_cut));
  team.run(std::ssize(parts), [&](Index k) {
    parts[k] = term(Range{k * items_per_cut, std::min(count, (k + 1) * items_per_cut)});
  });
  Sum sum{};
  for (const Sum& part : parts) sum += part;
  return sum;
}

}  // namespace svmcore::linear
