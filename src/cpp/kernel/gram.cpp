#include "kernel/gram.hpp"

#include <cmath>
#include <optional>

#include "kernel/value_error.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

constexpr Index kCallbackRows = 40 * kBlockRows;
constexpr Index kRowGrain = 48;          // whole row groups, and whole padded vectors
constexpr double kWorthMirroring = 3.5;  // cycles; a transposed copy is not free
constexpr double kCheckpointCycles = 2e6;
// Unless one of two rows has an s(x, x) of this size, underflow in float32 could spoil their ratio.
constexpr float kLeastFloat32Union = 1e-20F;

// Runs an expression on one block. Its values are blocks in the evaluator's own memory.
template <class T>
class Evaluator {
 public:
  Evaluator(const KernelPlan& plan, const Points<T>& rows, const Panels<T>& panels, Index capacity)
      : plan_(plan),
        rows_(rows),
        columns_(panels.points),
        capacity_(capacity),
        memory_((std::ssize(plan.frames()) + plan.stack_depth()) * capacity),
        cancelled_(round_up(panels.group_width, simd::kPadding)),
        stack_(plan.stack_depth()) {}

  T* measure(Index m) { return memory_.data() + m * capacity_; }

  const T* evaluate(const Block<T>& block) {
    block_ = block;
    depth_ = normalization_ = 0;
    return plan_.expression().evaluate(*this, stack_.data());
  }

  const T* similarity(Index m) {
    ++depth_;
    return measure(m);
  }
  const T* distance(Index m) { return from_distance(m, std::nullopt); }
  const T* gaussian(Index m, double gamma) { return from_distance(m, gamma); }
  const T* tanimoto(Index m) {
    constexpr bool kNarrow = std::is_same_v<T, float>;
    constexpr auto kLeast = static_cast<T>(kNarrow ? kLeastFloat32Union : kLeastUnion);
    ++depth_;
    T* out = top();
    const auto [row_self, column_self] = selves(m);
    simd_.tanimoto(measure(m), row_self, column_self, kLeast, block_.shape, out);
    const auto is_tiny = [](T self) { return kNarrow && self > 0 && self < kLeast; };
    for (Index r = 0; r < block_.shape.rows; ++r) {
      if (!is_tiny(row_self[r])) continue;
      for (Index c = 0; c < block_.columns; ++c) {
        if (!is_tiny(column_self[c])) continue;
        out[r * block_.shape.stride + c] = static_cast<T>(pair_at(m, r, c).tanimoto());
      }
    }
    return out;
  }
  const T* exp(const T* in, double factor) {
    simd_.exp(in, static_cast<T>(factor), block_.shape, top());
    return top();
  }
  const T* affine(const T* in, double factor, double offset) {
    simd_.affine(in, static_cast<T>(factor), static_cast<T>(offset), block_.shape, top());
    return top();
  }
  const T* power(const T* in, double exponent) {
    const simd::Shape shape = block_.shape;
    T* out = top();
    if (exponent == 0.5) {
      simd_.sqrt(in, shape, out);
    } else if (is_whole_power(exponent)) {
      simd_.integer_power(in, static_cast<Index>(exponent), shape, out);
    } else {
      for (Index at = 0; at < shape.rows * shape.stride; ++at) {
        out[at] = std::pow(in[at], static_cast<T>(exponent));
      }
    }
    return out;
  }
  const T* tanh(const T* in) {
    simd_.tanh(in, block_.shape, top());
    return top();
  }
  const T* normalize(const T* in) {
    const Index at = normalization_++;
    simd_.scale_both_ways(in, rows_.scales[at].data() + block_.first_row,
                          columns_.scales[at].data() + block_.first_column, block_.shape, top());
    return top();
  }
  const T* add(const T* left, const T* right) {
    --depth_;
    simd_.add(left, right, block_.shape, top());
    return top();
  }
  const T* multiply(const T* left, const T* right) {
    --depth_;
    simd_.multiply(left, right, block_.shape, top());
    return top();
  }

 private:
  T* top() { return measure(std::ssize(plan_.frames()) + depth_ - 1); }

  // s(x, x) of the block's rows and of its columns.
  std::pair<const T*, const T*> selves(Index m) const {
    return {rows_.measures[m].self.data() + block_.first_row,
            columns_.measures[m].self.data() + block_.first_column};
  }

  RowPair pair_at(Index m, Index r, Index c) const {
    const Measure& source = plan_.frames()[m].measure;
    return {source.kind, &(*rows_.inputs)[source.input].matrix, rows_.rows[block_.first_row + r],
            &(*columns_.inputs)[source.input].matrix, columns_.rows[block_.first_column + c]};
  }

  // The distance itself, or with `gamma` its gaussian.
  const T* from_distance(Index m, std::optional<double> gamma) {
    ++depth_;
    const Block<T>& block = block_;
    const T* in = measure(m);
    T* out = top();
    const auto [row_self, column_self] = selves(m);
    if (gamma) {
      simd_.gaussian(in, row_self, column_self, static_cast<T>(*gamma), block.shape, out);
    } else {
      simd_.distance(in, row_self, column_self, block.shape, out);
    }

    for (Index r = 0; r < block.shape.rows; ++r) {
      if (gamma && *gamma * std::abs(row_self[r]) <= kHarmlessExponent<T>) continue;
      const Index first = r * block.shape.stride;
      const Index count = simd_.cancelled(in + first, row_self[r], column_self, T{kCancelledShare},
                                          block.shape.vectors, cancelled_.data());
      for (const Index c : std::span(cancelled_.data(), count)) {
        if (c >= block.columns) break;
        const double distance = pair_at(m, r, c).distance();
        out[first + c] = static_cast<T>(gamma ? std::exp(-*gamma * distance) : distance);
      }
    }
    return out;
  }

  const simd::Routines<T>& simd_ = simd::routines<T>();
  const KernelPlan& plan_;
  const Points<T>& rows_;
  const Points<T>& columns_;
  Index capacity_;
  Buffer<T> memory_;
  Buffer<std::int32_t> cancelled_;
  std::vector<const T*> stack_;
  Block<T> block_{};
  Index depth_ = 0;
  Index normalization_ = 0;
};

}  // namespace

template <class T>
Index Gram<T>::row_grain() const {
  return plan_.uses(Measure::Kind::callback) ? kCallbackRows : kRowGrain;
}

template <class T>
double Gram<T>::cycles_for(Index columns) const {
  return static_cast<double>(round_up(columns, 8)) * sizeof(T) / sizeof(float) *
         plan_.cycles_per_value();
}

template <class T>
void Gram<T>::split(Index rows, Index columns, Team& team,
                    const std::function<void(Index, Index)>& task) const {
  team.split(rows, cycles_for(columns), row_grain(), task);
}

template <class T>
void Gram<T>::scan(const Points<T>& rows, Range row_range, const Panels<T>& panels,
                   Range column_range, Team& team, const Use& use) const {
  const auto [begin, end] = row_range;
  if (begin >= end || column_range.size() <= 0) return;
  const Index lanes = simd::routines<T>().lanes;
  const Index block_rows =
      std::min(plan_.uses(Measure::Kind::callback) ? kCallbackRows : kBlockRows,
               round_up(end - begin, simd::kRowGroup));
  const Index widest = std::min(panels.group_width, round_up(panels.size(), lanes));
  Evaluator<T> evaluator(plan_, rows, panels, block_rows * widest);

  double cycles = 0;
  for (Index column = column_range.begin; column < column_range.end; column += panels.group_width) {
    const Index columns = std::min(panels.group_width, panels.size() - column);
    const Index vectors = ceil_div(columns, lanes);
    for (Index row = begin; row < end; row += block_rows) {
      const simd::Shape shape{std::min(block_rows, end - row), vectors, vectors * lanes};
      for (Index m = 0; m < std::ssize(plan_.frames()); ++m) {
        compute_measure(plan_, m, rows, row, panels, column, shape, evaluator.measure(m));
      }
      Block<T> block{nullptr, shape, row, column, columns};
      block.values = evaluator.evaluate(block);
      use(block);
      cycles += static_cast<double>(shape.rows * shape.stride) * plan_.cycles_per_value();
      if (cycles < kCheckpointCycles) continue;
      team.checkpoint();
      cycles = 0;
    }
  }
}

template <class T>
void Gram<T>::fill(const Points<T>& rows, const Panels<T>& panels, T* out, Index stride,
                   Team& team) const {
  const auto copy = [&](const Block<T>& block) {
    for (Index r = 0; r < block.shape.rows; ++r) {
      std::copy_n(block.row(r), block.columns,
                  out + (block.first_row + r) * stride + block.first_column);
    }
  };
  const Index groups = ceil_div(panels.size(), panels.group_width);
  if (&rows != &panels.points || groups < 3 || plan_.cycles_per_value() < kWorthMirroring) {
    split(rows.size(), panels.size(), team,
          [&](Index begin, Index end) { scan(rows, begin, end, panels, team, copy); });
    return;
  }
  // The matrix is symmetric: each group meets itself and the rows before it, the longest first.
  std::vector<T*> lines(rows.size());
  for (Index r = 0; r < rows.size(); ++r) lines[r] = out + r * stride;
  const auto copy_twice = [&](const Block<T>& block) {
    copy(block);
    block.write_transposed(0, lines.data());
  };
  const Index piece = team.piece_length(groups * rows.size() / 2, 2 * kRowGrain, kRowGrain);
  team.run(groups, [&](Index task) {
    const Index first = (groups - 1 - task) * panels.group_width;
    const Range group{first, std::min(panels.size(), first + panels.group_width)};
    const Index pieces = ceil_div(first, piece);
    const auto fill_piece = [&](Index k) {
      if (k == pieces) return scan(rows, group, panels, group, team, copy);
      scan(rows, {k * piece, std::min(first, (k + 1) * piece)}, panels, group, team, copy_twice);
    };
    if (pieces > 1) return team.run(pieces + 1, fill_piece);
    for (Index k = 0; k <= pieces; ++k) fill_piece(k);
  });
}

template class Gram<float>;
template class Gram<double>;

}  // namespace svmcore
