#include <array>

#include "data/weight_table.hpp"
#include "linear/design.hpp"
#include "linear/transposed_block.hpp"

namespace svmcore::linear {
namespace {

constexpr double kCyclesPerCut = 2e5;
constexpr Index kMostCuts = 64;
constexpr double kPartialSumBytes = 32e6;
constexpr Index kGramDepth = 128;  // rows in one dense block
constexpr Index kGramBand = 4 * simd::kRowGroup;

Vector transposed(Doubles table, Index rows, Index columns) {
  Vector result(table.size());
  for (Index r = 0; r < rows; ++r) {
    for (Index c = 0; c < columns; ++c) result[c * rows + r] = table[r * columns + c];
  }
  return result;
}

Index count_nonzero(Doubles values) {
  return std::ranges::count_if(values, [](double value) { return value != 0; });
}

// Calls use(i) for the rows whose factor is not zero. Listing them first spares a branch that no
// processor could predict, and lets their entries be fetched ahead.
template <class RowAt, class Use>
void for_each_weighted(Range range, Doubles factors, RowAt row_at, Use use) {
  constexpr Index kBatch = 512;
  constexpr Index kAhead = 6;
  std::array<Index, kBatch> listed{};
  for (Index first = range.begin; first < range.end; first += kBatch) {
    Index count = 0;
    for (Index i = first; i < std::min(range.end, first + kBatch); ++i) {
      listed[count] = i;
      count += factors[i] != 0 ? 1 : 0;
    }
    for (Index k = 0; k < count; ++k) {
      if (k + kAhead < count) row_at(listed[k + kAhead]).prefetch();
      use(listed[k]);
    }
  }
}

// Collects dense rows, and adds their weighted outer products a block at a time.
class DenseGram {
 public:
  DenseGram(Indices columns, double* sums, TimedTeam& team)
      : columns_(columns),
        size_(std::ssize(columns)),
        padded_(round_up(size_, routines_.strip)),
        sums_(sums),
        team_(team),
        weighted_(size_ * kGramDepth, 0.0),
        panel_(padded_ * kGramDepth, 0.0) {}

  template <class T>
  void add(const T* row, double weight) {
    const Index strip = routines_.strip;
    for (Index first = 0; first < size_; first += strip) {
      double* line = panel_.data() + first * kGramDepth + depth_ * strip;
      const Index count = std::min(strip, size_ - first);
      const Index* columns = &columns_[first];
      if (columns[count - 1] - columns[0] == count - 1) {
        const T* adjacent = row + columns[0];
        for (Index j = 0; j < count; ++j) line[j] = adjacent[j];
      } else {
        for (Index j = 0; j < count; ++j) line[j] = row[columns[j]];
      }
    }
    weights_[depth_] = weight;
    if (++depth_ == kGramDepth) flush();
  }

  void flush() {
    if (depth_ == 0) return;
    std::fill(weights_.begin() + depth_, weights_.end(), 0.0);
    const double cycles = static_cast<double>(size_ * kGramDepth) / 16;
    team_.split(size_, size_ < 256 ? 0 : cycles, kGramBand, [&](Index begin, Index end) {
      Buffer<double> block(kGramBand * padded_);
      for (Index first = begin; first < end; first += kGramBand) {
        add_band({first, std::min(end, first + kGramBand)}, block.data());
      }
    });
    depth_ = 0;
  }

 private:
  void add_band(Range band, double* block) {
    const Index strip = routines_.strip;
    for (Index j = band.begin; j < band.end; ++j) {
      const double* lane = panel_.data() + (j - j % strip) * kGramDepth + j % strip;
      for (Index k = 0; k < kGramDepth; ++k) {
        weighted_[j * kGramDepth + k] = weights_[k] * lane[k * strip];
      }
    }
    routines_.dense_measure[static_cast<int>(simd::Term::product)](
        weighted_.data() + band.begin * kGramDepth, kGramDepth, panel_.data(), kGramDepth,
        {band.size(), ceil_div(band.end, routines_.lanes), padded_}, block);
    for (Index j = band.begin; j < band.end; ++j) {
      routines_.add_scaled(block + (j - band.begin) * padded_, 1, j + 1, sums_ + j * size_);
    }
  }

  const simd::Routines<double>& routines_ = simd::routines<double>();
  Indices columns_;
  Index size_;
  Index padded_;
  double* sums_;
  TimedTeam& team_;
  Buffer<double> weighted_;
  Buffer<double> panel_;
  std::array<double, kGramDepth> weights_{};
  Index depth_ = 0;
};

template <class T>
DenseView<T> view_of(const DenseRow<T>& first) {
  return {first.values, first.size, first.size};
}

template <class T>
void add_dense_transposed(const DenseView<T>& table, Range rows, const double* factors,
                          Index functions, double* sums) {
  TransposedBlock<double> block(kGramDepth, functions);
  for (Index first = rows.begin; first < rows.end; first += kGramDepth) {
    block.add(table, {first, std::min(first + kGramDepth, rows.end)}, factors + first * functions,
              sums);
  }
}

template <class Row>
void add_outer_product(const Row& row, double weight, Index size, double* sums) {
  for (Index a = 0; a < row.size; ++a) {
    Row head = row;
    head.size = a + 1;
    head.add_to(weight * row.values[a], sums + row.column(a) * size);
  }
}

}  // namespace

double Design::product_cycles() const {
  return 10 + static_cast<double>(stored()) / static_cast<double>(rows_) * (dense_ ? 1 : 2);
}

double Design::gram_cycles() const {
  const auto width = static_cast<double>(columns());
  return dense_ ? width * (4 + width / 10)
                : 10 + 1.5 * stored_squared_ / static_cast<double>(rows_);
}

Index Design::accumulate(double cycles, Vector& out, TimedTeam& team,
                         const std::function<void(Range, double*)>& add) const {
  const auto size = static_cast<double>(out.size());
  const double worthwhile = cycles / std::max(kCyclesPerCut, 8 * size);
  const auto affordable = static_cast<Index>(std::min(worthwhile, kPartialSumBytes / 8 / size));
  // An even number shares out well. The first cut adds to `out` itself.
  const Index cuts = std::clamp<Index>(affordable / 2 * 2, 1, kMostCuts);
  std::vector<Vector> partial(cuts);
  team.run(cuts, [&](Index k) {
    if (k > 0) partial[k].assign(out.size(), 0.0);
    const Index end = rows_ * (k + 1) / cuts;
    const auto step =
        static_cast<Index>(static_cast<double>(rows_) * 3e7 / (cycles + 1e3)) + kGramDepth;
    for (Index first = rows_ * k / cuts; first < end; first += step) {
      team.checkpoint();
      add({first, std::min(end, first + step)}, k > 0 ? partial[k].data() : out.data());
    }
  });
  for (Index k = 1; k < cuts; ++k) add_scaled(partial[k], 1, out);
  return ceil_div(rows_, cuts) + cuts;
}

void Design::multiply(Doubles w, Vector& out, TimedTeam& team) const {
  const Index functions = std::ssize(w) / columns();
  out.resize(rows_ * functions);
  if (functions > 1 && dense_) {
    const WeightTable table(functions, columns(),
                            [&](Index k, Index j) { return w[j * functions + k]; });
    const double each =
        product_cycles() * static_cast<double>(1 + functions / 8);  // NOLINT(*-division)
    team.split(rows_, each, simd::kRowGroup, [&](Index begin, Index end) {
      with_rows([&](auto row_at) {
        if constexpr (decltype(row_at(0))::kDense)
          table.multiply(view_of(row_at(0)), {begin, end}, &out[begin * functions]);
      });
    });
    return;
  }
  const auto add_line = simd::routines<double>().add_scaled;
  const double cycles = product_cycles() * static_cast<double>(functions);
  team.split(rows_, cycles, 1, [&](Index begin, Index end) {
    with_rows([&](auto row_at) {
      if (functions == 1) {
        for (Index i = begin; i < end; ++i) out[i] = row_at(i).dot(w.data());
        return;
      }
      std::fill(out.begin() + begin * functions, out.begin() + end * functions, 0.0);
      for (Index i = begin; i < end; ++i) {
        const auto row = row_at(i);
        double* values = &out[i * functions];
        for (Index at = 0; at < row.size; ++at) {
          if (at + 4 < row.size) __builtin_prefetch(&w[row.column(at + 4) * functions]);
          add_line(&w[row.column(at) * functions], row.values[at], functions, values);
        }
      }
    });
  });
}

void Design::add_curved(Doubles weights, Doubles w, Vector& out, TimedTeam& team) const {
  const double cycles = 2 * static_cast<double>(count_nonzero(weights)) * product_cycles();
  accumulate(cycles, out, team, [&](Range range, double* sums) {
    with_rows([&](auto row_at) {
      for_each_weighted(range, weights, row_at, [&](Index i) {
        const auto row = row_at(i);
        row.add_to(weights[i] * row.dot(w.data()), sums);
      });
    });
  });
}

Index Design::add_transposed(Doubles factors, Vector& out, TimedTeam& team) const {
  const Index functions = std::ssize(factors) / rows_;
  if (functions == 1) {
    const Index terms = count_nonzero(factors);
    const double cycles =
        product_cycles() * static_cast<double>(terms) + 2 * static_cast<double>(rows_);
    return std::min(terms, accumulate(cycles, out, team, [&](Range range, double* sums) {
                      with_rows([&](auto row_at) {
                        for_each_weighted(range, factors, row_at,
                                          [&](Index i) { row_at(i).add_to(factors[i], sums); });
                      });
                    }));
  }
  const double cycles = product_cycles() * static_cast<double>(factors.size());
  if (dense_) {
    Vector by_function = transposed(out, columns(), functions);
    const Index depth = accumulate(cycles, by_function, team, [&](Range range, double* sums) {
      with_rows([&](auto row_at) {
        if constexpr (decltype(row_at(0))::kDense)
          add_dense_transposed(view_of(row_at(0)), range, factors.data(), functions, sums);
      });
    });
    out = transposed(by_function, functions, columns());
    return depth;
  }
  // Partial sums of a wide table are too large to have many, so its columns are shared out too.
  const auto add_line = simd::routines<double>().add_scaled;
  const Index shares = std::ssize(out) > 100'000 ? team.size() : 1;
  return accumulate(cycles, out, team, [&](Range range, double* sums) {
    team.run(shares, [&](Index share) {
      const Index lowest = columns() * share / shares;
      const Index beyond = columns() * (share + 1) / shares;
      with_rows([&](auto row_at) {
        for (Index i = range.begin; i < range.end; ++i) {
          const auto row = row_at(i);
          for (Index at = 0; at < row.size && row.column(at) < beyond; ++at) {
            if (row.column(at) < lowest) continue;
            if (at + 4 < row.size) __builtin_prefetch(sums + row.column(at + 4) * functions);
            add_line(&factors[i * functions], row.values[at], functions,
                     sums + row.column(at) * functions);
          }
        }
      });
    });
  });
}

Vector Design::weighted_squares(Doubles weights, TimedTeam& team) const {
  Vector out(columns(), 0.0);
  const double cycles = product_cycles() * static_cast<double>(count_nonzero(weights));
  accumulate(cycles, out, team, [&](Range range, double* sums) {
    with_rows([&](auto row_at) {
      for_each_weighted(range, weights, row_at, [&](Index i) {
        const auto row = row_at(i);
        for (Index at = 0; at < row.size; ++at) {
          sums[row.column(at)] += weights[i] * row.values[at] * row.values[at];
        }
      });
    });
  });
  return out;
}

void Design::add_gram(Doubles weights, Indices columns, Vector& out, TimedTeam& team) const {
  const Index size = std::ssize(columns);
  const bool whole = size == this->columns();
  std::vector<std::int32_t> places(whole || dense_ ? 0 : this->columns(), -1);
  if (!places.empty()) {
    for (Index k = 0; k < size; ++k) places[columns[k]] = static_cast<std::int32_t>(k);
  }
  const double cycles = gram_cycles() * static_cast<double>(count_nonzero(weights));
  accumulate(cycles + 2 * static_cast<double>(rows_), out, team, [&](Range range, double* sums) {
    with_rows([&](auto row_at) {
      if constexpr (decltype(row_at(0))::kDense) {
        DenseGram gram(columns, sums, team);
        for_each_weighted(range, weights, row_at,
                          [&](Index i) { gram.add(row_at(i).values, weights[i]); });
        gram.flush();
      } else if (whole) {
        for_each_weighted(range, weights, row_at,
                          [&](Index i) { add_outer_product(row_at(i), weights[i], size, sums); });
      } else {
        Vector values(size + 1);
        std::vector<std::uint32_t> where(size + 1);
        for_each_weighted(range, weights, row_at, [&](Index i) {
          const auto row = row_at(i);
          SparseRow<double> kept{values.data(), where.data(), 0};
          for (Index at = 0; at < row.size; ++at) {
            const std::int32_t place = places[row.column(at)];
            values[kept.size] = row.values[at];
            where[kept.size] = static_cast<std::uint32_t>(place);
            kept.size += place >= 0 ? 1 : 0;
          }
          add_outer_product(kept, weights[i], size, sums);
        });
      }
    });
  });
}

}  // namespace svmcore::linear
