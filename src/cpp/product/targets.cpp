#include "product/targets.hpp"

#include "simd/dispatch.hpp"

namespace svmcore {

template <class T>
Targets<T>::Targets(const TrainingRows& data, Indices members, Team& team)
    : data_(data),
      gram_(data.plan),
      packed_(data.plan.has_wide_sparse()),
      rows_(prepare(members, packed_, team)) {
  if (!packed_) return;
  for (Encoded<T>& encoded : rows_.points.measures) {  // the panels hold these now
    encoded.values = {};
    encoded.columns = {};
  }
}

template <class T>
Panels<T> Targets<T>::prepare(Indices members, bool packed, Team& team) const {
  return packed ? data_.panels<T>(members, team)
                : Panels<T>{.points = data_.points<T>(members, team)};
}

template <class T>
Index Targets<T>::grain() const {
  return packed_ ? rows_.group_width : gram_.row_grain();
}

template <class T>
void Targets<T>::split(Index sources, Team& team,
                       const std::function<void(Index, Index)>& task) const {
  team.split(size(), gram_.cycles_for(sources), grain(), task);
}

template <class T>
void Targets<T>::write_rows(const Panels<T>& sources, Index begin, Index end, T* const* rows,
                            Team& team) const {
  if (!packed_) {
    gram_.scan(rows_.points, {begin, end}, sources, {0, sources.size()}, team,
               [&](const Block<T>& block) { block.write_transposed(begin, rows); });
    return;
  }
  gram_.scan(sources.points, {0, sources.size()}, rows_, {begin, end}, team,
             [&](const Block<T>& block) {
               for (Index r = 0; r < block.shape.rows; ++r) {
                 std::copy_n(block.row(r), block.columns,
                             rows[block.first_row + r] + (block.first_column - begin));
               }
             });
}

template <class T>
void Targets<T>::add(const Panels<T>& sources, Doubles coefficients, double* sums,
                     Team& team) const {
  const simd::Routines<T>& routines = simd::routines<T>();
  const Range all{0, sources.size()};
  if (!packed_) {
    Buffer<T> weights(round_up(sources.size(), simd::kPadding), T{0});
    std::ranges::transform(coefficients, weights.data(),
                           [](double x) { return static_cast<T>(x); });
    split(sources.size(), team, [&](Index begin, Index end) {
      Buffer<double> totals(end - begin, 0.0);
      gram_.scan(rows_.points, {begin, end}, sources, all, team, [&](const Block<T>& block) {
        routines.project(block.values, weights.data() + block.first_column, block.shape,
                         totals.data() + (block.first_row - begin));
      });
      for (Index t = begin; t < end; ++t) sums[t] += totals[t - begin];
    });
    return;
  }
  split(sources.size(), team, [&](Index begin, Index end) {
    Buffer<double> totals(round_up(end - begin, simd::kPadding), 0.0);
    std::vector<const T*> rows;
    gram_.scan(sources.points, all, rows_, {begin, end}, team, [&](const Block<T>& block) {
      rows.resize(block.shape.rows);
      for (Index r = 0; r < block.shape.rows; ++r) rows[r] = block.row(r);
      routines.combine_rows(rows.data(), coefficients.data() + block.first_row, block.shape.rows,
                            block.shape.vectors, totals.data() + (block.first_column - begin));
    });
    for (Index t = begin; t < end; ++t) sums[t] += totals[t - begin];
  });
}

template class Targets<float>;
template class Targets<double>;

}  // namespace svmcore
