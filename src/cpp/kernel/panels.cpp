#include "kernel/panels.hpp"

#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

constexpr Index kCallbackColumns = 512;  // a call into Python needs a large block to pay
constexpr Index kIndexedBytes = 8192;    // and so does looking up a feature

template <class T>
Index group_width_for(const KernelPlan& plan) {
  const simd::Routines<T>& routines = simd::routines<T>();
  if (plan.uses(Measure::Kind::callback)) return kCallbackColumns;
  return plan.has_wide_sparse() ? kIndexedBytes / Index{sizeof(T)}
                                : simd::kPanelVectors * routines.lanes;
}

// The lanes that a group of `columns` really fills, in whole vectors.
template <class T>
Index lanes_for(Index columns) {
  return round_up(columns, simd::routines<T>().lanes);
}

template <class T>
void pack_sparse_group(const Encoded<T>& encoded, Index first, Index count, Index width, T* panel) {
  const Index stride = lanes_for<T>(count);
  std::fill_n(panel, width * stride, T{0});
  for (Index lane = 0; lane < count; ++lane) {
    for (Index at = encoded.starts[first + lane]; at < encoded.starts[first + lane + 1]; ++at) {
      panel[encoded.columns[at] * stride + lane] = encoded.values[at];
    }
  }
}

template <class T>
void compute_external(const Input& input, Measure::Kind kind, Indices own, Indices other,
                      Index stride, T* out) {
  const auto transpose = [&](auto value) {
    for (Index c = 0; c < stride; ++c) {
      for (Index r = 0; r < std::ssize(other); ++r) {
        out[r * stride + c] = c < std::ssize(own) ? static_cast<T>(value(c, r)) : T{0};
      }
    }
  };
  if (kind == Measure::Kind::lookup) {
    input.matrix.with_view([&](const auto& view) {
      transpose([&](Index c, Index r) { return view.at(own[c], other[r]); });
    });
    return;
  }
  std::vector<double> values(own.size() * other.size());
  input.callback(own, other, values.data());
  transpose([&](Index c, Index r) { return values[c * std::ssize(other) + r]; });
}

}  // namespace

template <class T>
void pack_strips(const T* rows, Index count, Index width, T* panel) {
  const Index strip = simd::routines<T>().strip;
  for (Index first = 0; first < count; first += strip) {
    const Index filled = std::min(strip, count - first);
    const T* in = rows + first * width;
    T* out = panel + first * width;
    if (filled < strip) std::fill_n(out, strip * width, T{0});
    for (Index k = 0; k < width; ++k, out += strip) {
      for (Index lane = 0; lane < filled; ++lane) out[lane] = in[lane * width + k];
    }
  }
}

template <class T>
Panels<T> pack(const KernelPlan& plan, Points<T> points, Team& team) {
  Panels<T> panels{.points = std::move(points), .group_width = group_width_for<T>(plan)};
  const Index count = panels.size();
  const Index strip = simd::routines<T>().strip;
  for (Index m = 0; m < std::ssize(plan.frames()); ++m) {
    const Frame& frame = plan.frames()[m];
    Buffer<T>& packed = panels.packed.emplace_back();
    std::vector<InvertedIndex<T>>& indexed = panels.indexed.emplace_back();
    if (frame.measure.external()) continue;
    const Encoded<T>& encoded = panels.points.measures[m];
    const Index width = frame.width;
    if (frame.wide_sparse()) {
      indexed.resize(ceil_div(count, panels.group_width));
      team.run(std::ssize(indexed), [&](Index group) {
        const Index first = group * panels.group_width;
        indexed[group] = {encoded, first, std::min(panels.group_width, count - first), width};
      });
      continue;
    }
    packed = Buffer<T>(round_up(count, strip) * width);
    const Index grain = frame.dense ? strip : panels.group_width;
    team.split(count, static_cast<double>(width), grain, [&](Index begin, Index end) {
      for (Index first = begin; first < end; first += grain) {
        const Index filled = std::min(grain, end - first);
        T* out = packed.data() + first * width;
        if (frame.dense) {
          pack_strips(encoded.values.data() + first * width, filled, width, out);
        } else {
          pack_sparse_group(encoded, first, filled, width, out);
        }
      }
    });
  }
  return panels;
}

template <class T>
void compute_measure(const KernelPlan& plan, Index measure, const Points<T>& rows, Index first_row,
                     const Panels<T>& panels, Index first_column, simd::Shape shape, T* out) {
  const Frame& frame = plan.frames()[measure];
  if (frame.measure.external()) {
    const Index columns = std::min(panels.group_width, panels.size() - first_column);
    compute_external((*panels.points.inputs)[frame.measure.input], frame.measure.kind,
                     Indices(panels.points.rows).subspan(first_column, columns),
                     Indices(rows.rows).subspan(first_row, shape.rows), shape.stride, out);
    return;
  }
  const simd::Routines<T>& routines = simd::routines<T>();
  const auto term = static_cast<int>(frame.term());
  const Encoded<T>& encoded = rows.measures[measure];
  const auto panel = [&] { return panels.packed[measure].data() + first_column * frame.width; };
  if (frame.dense) {
    routines.dense_measure[term](encoded.values.data() + first_row * frame.width, frame.width,
                                 panel(), frame.width, shape, out);
    return;
  }
  const simd::SparseRows<T> sparse{encoded.starts.data() + first_row, encoded.columns.data(),
                                   encoded.values.data()};
  if (frame.wide_sparse()) {
    const InvertedIndex<T>& index = panels.indexed[measure][first_column / panels.group_width];
    routines.indexed_measure[term](sparse, index.postings(), shape, out);
  } else {
    routines.sparse_measure[term](sparse, panel(), shape, out);
  }
}

template void pack_strips(const float*, Index, Index, float*);
template void pack_strips(const double*, Index, Index, double*);
template Panels<float> pack(const KernelPlan&, Points<float>, Team&);
template Panels<double> pack(const KernelPlan&, Points<double>, Team&);
template void compute_measure(const KernelPlan&, Index, const Points<float>&, Index,
                              const Panels<float>&, Index, simd::Shape, float*);
template void compute_measure(const KernelPlan&, Index, const Points<double>&, Index,
                              const Panels<double>&, Index, simd::Shape, double*);

}  // namespace svmcore
