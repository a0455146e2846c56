#include "kernel/panels.hpp"

#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

constexpr Index kWidestPrebuilt = 1024;
constexpr Index kCallbackColumns = 512;  // a call into Python needs a large block to pay
constexpr double kLongSparseRow = 1000;

template <class T>
Index group_width_for(const KernelPlan& plan) {
  const simd::Routines<T>& routines = simd::routines<T>();
  if (plan.uses(Measure::Kind::callback)) return kCallbackColumns;
  // The panel of a group of long sparse rows would outgrow the caches.
  const bool long_rows = std::ranges::any_of(plan.frames(), [](const Frame& frame) {
    return is_wide_sparse(frame) && frame.nonzeros > kLongSparseRow;
  });
  return long_rows ? routines.strip : simd::kPanelVectors * routines.lanes;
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

}  // namespace

bool is_wide_sparse(const Frame& frame) { return !frame.dense && frame.width > kWidestPrebuilt; }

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
    if (frame.measure.external() || is_wide_sparse(frame)) continue;
    const Encoded<T>& encoded = panels.points.measures[m];
    const Index width = frame.width;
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

// A slot table is as long as the data is wide, so each thread keeps its cleared ones for reuse.
template <class T>
auto MeasureBlocks<T>::spare_groups() -> std::vector<std::unique_ptr<WideGroup>>& {
  thread_local std::vector<std::unique_ptr<WideGroup>> spares;
  return spares;
}

template <class T>
MeasureBlocks<T>::MeasureBlocks(const KernelPlan& plan, Index measure, const Points<T>& rows,
                                const Panels<T>& panels)
    : frame_(plan.frames()[measure]), measure_(measure), rows_(rows), panels_(panels) {
  if (!is_wide_sparse(frame_)) return;
  auto& spares = spare_groups();
  if (spares.empty()) {
    spares.reserve(spares.capacity() + 1);  // so that handing it back cannot fail
    spares.push_back(std::make_unique<WideGroup>());
  }
  wide_ = std::move(spares.back());
  spares.pop_back();
  if (std::ssize(wide_->slots) < frame_.width) wide_->slots.resize(frame_.width, 0);
}

template <class T>
MeasureBlocks<T>::~MeasureBlocks() {
  if (!wide_) return;
  forget_wide_group();
  spare_groups().push_back(std::move(wide_));
}

template <class T>
void MeasureBlocks<T>::forget_wide_group() noexcept {
  for (const std::uint32_t feature : wide_->features) wide_->slots[feature] = 0;
  wide_->features.clear();
}

template <class T>
void MeasureBlocks<T>::build_wide_group() {
  forget_wide_group();
  const Encoded<T>& encoded = panels_.points.measures[measure_];
  const Index* starts = encoded.starts.data() + first_column_;
  std::uint32_t* slots = wide_->slots.data();

  wide_->features.resize(starts[columns_] - starts[0] + 1);
  std::uint32_t* features = wide_->features.data();
  std::uint32_t used = 0;
  for (Index at = starts[0]; at < starts[columns_]; ++at) {
    const std::uint32_t feature = encoded.columns[at];
    const std::uint32_t is_new = slots[feature] == 0 ? 1 : 0;  // unpredictable, so no branch
    features[used] = feature;
    used += is_new;
    slots[feature] += is_new * used;
  }
  wide_->features.resize(used);

  const Index stride = lanes_for<T>(columns_);
  const Index size = (Index{used} + 1) * stride;
  if (size > wide_->panel.size()) wide_->panel.make_room(size + size / 2);
  T* panel = wide_->panel.data();
  std::fill_n(panel, size, T{0});
  for (Index lane = 0; lane < columns_; ++lane) {
    for (Index at = starts[lane]; at < starts[lane + 1]; ++at) {
      panel[slots[encoded.columns[at]] * stride + lane] = encoded.values[at];
    }
  }
}

template <class T>
void MeasureBlocks<T>::choose_group(Index first_column, Index columns) {
  first_column_ = first_column;
  columns_ = columns;
  if (wide_) build_wide_group();
}

template <class T>
void MeasureBlocks<T>::compute_external(Index first_row, simd::Shape shape, T* out) {
  const Input& input = (*panels_.points.inputs)[frame_.measure.input];
  const Indices own = Indices(panels_.points.rows).subspan(first_column_, columns_);
  const Indices other = Indices(rows_.rows).subspan(first_row, shape.rows);
  const auto transpose = [&](auto value) {
    for (Index c = 0; c < lanes_for<T>(columns_); ++c) {
      for (Index r = 0; r < shape.rows; ++r) {
        out[r * shape.stride + c] = c < columns_ ? static_cast<T>(value(c, r)) : T{0};
      }
    }
  };
  if (frame_.measure.kind == Measure::Kind::lookup) {
    input.matrix.with_view([&](const auto& view) {
      transpose([&](Index c, Index r) { return view.at(own[c], other[r]); });
    });
    return;
  }
  std::vector<double> values(own.size() * other.size());
  input.callback(own, other, values.data());
  transpose([&](Index c, Index r) { return values[c * shape.rows + r]; });
}

template <class T>
void MeasureBlocks<T>::compute(Index first_row, simd::Shape shape, T* out) {
  if (frame_.measure.external()) {
    compute_external(first_row, shape, out);
    return;
  }
  const simd::Routines<T>& routines = simd::routines<T>();
  const auto term = static_cast<int>(frame_.term());
  const Encoded<T>& encoded = rows_.measures[measure_];
  const Index width = frame_.width;
  const T* panel =
      wide_ ? wide_->panel.data() : panels_.packed[measure_].data() + first_column_ * width;
  if (frame_.dense) {
    routines.dense_measure[term](encoded.values.data() + first_row * width, width, panel, width,
                                 shape, out);
    return;
  }
  const simd::SparseRows<T> rows{encoded.starts.data() + first_row, encoded.columns.data(),
                                 encoded.values.data()};
  routines.sparse_measure[term](rows, panel, lanes_for<T>(columns_),
                                wide_ ? wide_->slots.data() : nullptr, shape, out);
}

template void pack_strips(const float*, Index, Index, float*);
template void pack_strips(const double*, Index, Index, double*);
template Panels<float> pack(const KernelPlan&, Points<float>, Team&);
template Panels<double> pack(const KernelPlan&, Points<double>, Team&);
template class MeasureBlocks<float>;
template class MeasureBlocks<double>;

}  // namespace svmcore
