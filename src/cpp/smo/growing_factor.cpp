#include "smo/growing_factor.hpp"

#include <array>
#include <cmath>

#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

constexpr Index kBlock = 64;   // rows; a whole number of strips at every vector width
constexpr Index kDepth = 384;  // a block and its strips stay in the second-level cache

}  // namespace

// A block of new columns a of the matrix, laid across the vector lanes, on their way to becoming
// y = L^-1 a. The new rows of L are then S y.
template <class T>
class GrowingFactor<T>::Columns {
 public:
  Columns(const T* entries, Index stride, Index first, Index count)
      : first_(first), count_(count), values_((first + count) * round_up(count, strip_)) {
    const auto is_zero = [&](Index k) {
      return std::all_of(entries + k * stride, entries + k * stride + count,
                         [](T value) { return value == 0; });
    };
    while (zeros_ < first && is_zero(zeros_)) ++zeros_;
    for (Index c = 0; c < count; c += strip_) {
      const Index filled = std::min(strip_, count - c);
      for (Index k = 0; k < first + count; ++k) {
        T* out = std::copy_n(entries + k * stride + c, filled, line(k, c));
        std::fill_n(out, strip_ - filled, T{0});
      }
    }
  }

  // Forward substitution through one block of L. Those before it have been passed.
  void pass(const Block& block) {
    if (block.end <= zeros_) return;
    subtract(block, {block.first, block.end}, {zeros_, block.first});
    for (Index group = block.first; group < block.end; group += simd::kRowGroup) {
      const Index end = std::min(block.end, group + simd::kRowGroup);
      subtract(block, {group, end}, {block.first, group});
      for (Index c = 0; c < count_; c += strip_) {
        for (Index i = group; i < end; ++i) {
          T* own = line(i, c);
          for (Index k = group; k < i; ++k) {
            const T factor = block.row(i)[k];
            const T* earlier = line(k, c);
            for (Index lane = 0; lane < strip_; ++lane) own[lane] -= factor * earlier[lane];
          }
          const T scale = 1 / block.row(i)[i];
          for (Index lane = 0; lane < strip_; ++lane) own[lane] *= scale;
        }
      }
    }
  }

  // The new rows of L, once all blocks before them have been passed. Empty if a pivot fails.
  Block finish(std::span<const T> signs, T sign) {
    const Index end = first_ + count_;
    Block block{first_, end, Buffer<T>(count_ * end, T{0})};
    const auto row = [&](Index c) { return block.rows.data() + c * end; };
    for (Index from = zeros_; from < first_; from += kBlock) {
      for (Index c = 0; c < count_; ++c) {
        const T* in = line(0, c - c % strip_) + c % strip_;
        T* out = row(c);
        for (Index k = from; k < std::min(first_, from + kBlock); ++k)
          out[k] = signs[k] * in[k * strip_];
      }
    }
    subtract(block, {first_, end}, {zeros_, first_});
    std::array<std::array<T, kBlock>, kBlock> rest;
    for (Index i = 0; i < count_; ++i) {
      for (Index c = i; c < count_; ++c)
        rest[i][c] = sign * line(first_ + i, c - c % strip_)[c % strip_];
    }
    for (Index i = 0; i < count_; ++i) {
      if (!(rest[i][i] > 0)) return {};
      const T scale = 1 / std::sqrt(rest[i][i]);
      for (Index c = i; c < count_; ++c) row(c)[first_ + i] = rest[i][c] *= scale;
      for (Index j = i + 1; j < count_; ++j) {
        const T factor = rest[i][j];
        for (Index c = j; c < count_; ++c) rest[j][c] -= factor * rest[i][c];
      }
    }
    return block;
  }

 private:
  // Entry k of the strip that begins at column c.
  T* line(Index k, Index c) { return values_.data() + c * (first_ + count_) + k * strip_; }

  // y[i] -= sum over k in `depth` of L[i][k] y[k], for the `rows` i of a block.
  void subtract(const Block& block, Range rows, Range depth) {
    alignas(64) std::array<T, round_up(kBlock, simd::kRowGroup) * kBlock> products;
    for (Index k = depth.begin; k < depth.end; k += kDepth) {
      for (Index c = 0; c < count_; c += strip_) {
        const simd::Shape shape{rows.size(), ceil_div(std::min(strip_, count_ - c), simd_.lanes),
                                strip_};
        simd_.dense_measure[0](block.row(rows.begin) + k, block.end, line(k, c),
                               std::min(kDepth, depth.end - k), shape, products.data());
        simd_.subtract(line(rows.begin, c), products.data(), shape, line(rows.begin, c));
      }
    }
  }

  const simd::Routines<T>& simd_ = simd::routines<T>();
  Index strip_ = simd_.strip;
  Index first_;
  Index count_;
  Index zeros_ = 0;  // the entries that every column begins with, and that stay zero
  Buffer<T> values_;
};

template <class T>
bool GrowingFactor<T>::append(const T* entries, Index stride, Index count, T sign, Team& team) {
  const Index first = size();
  std::vector<std::unique_ptr<Columns>> parts(ceil_div(count, kBlock));
  const auto cycles = static_cast<double>(first * kBlock) * (2 + static_cast<double>(first) / 32);
  team.split(std::ssize(parts), cycles, 1, [&](Index begin, Index end) {
    for (Index p = begin; p < end; ++p) {
      parts[p] = std::make_unique<Columns>(entries + p * kBlock, stride, first + p * kBlock,
                                           std::min(kBlock, count - p * kBlock));
      for (const Block& block : blocks_) parts[p]->pass(block);
    }
  });
  for (Index p = 0; p < std::ssize(parts); ++p) {
    Block block = parts[p]->finish(signs_, sign);
    if (block.rows.size() == 0) return false;
    signs_.resize(block.end, sign);
    blocks_.push_back(std::move(block));
    team.split(std::ssize(parts) - p - 1, static_cast<double>(size() * kBlock * kBlock) / 16, 1,
               [&](Index begin, Index end) {
                 for (Index later = begin; later < end; ++later)
                   parts[p + 1 + later]->pass(blocks_.back());
               });
  }
  return true;
}

template <class T>
void GrowingFactor<T>::solve(std::span<double> b, Team& team) const {
  const simd::Routines<T>& routines = simd::routines<T>();
  for (const Block& block : blocks_) {
    const Index first = block.first;
    team.split(block.end - first, static_cast<double>(first) / 2, 1, [&](Index begin, Index end) {
      for (Index i = first + begin; i < first + end; ++i)
        b[i] -= routines.dot(block.row(i), b.data(), first);
    });
    for (Index i = first; i < block.end; ++i) {
      const T* row = block.row(i);
      b[i] = (b[i] - routines.dot(row + first, b.data() + first, i - first)) / row[i];
    }
  }
  for (Index i = 0; i < size(); ++i) b[i] *= signs_[i];
  for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) {
    const Index first = block->first;
    for (Index i = block->end - 1; i >= first; --i) {
      b[i] /= block->row(i)[i];
      routines.add_scaled(block->row(i) + first, -b[i], i - first, b.data() + first);
    }
    const auto cycles = static_cast<double>(block->end - first) / 2;
    team.split(first, cycles, kBlock, [&](Index begin, Index end) {
      for (Index i = first; i < block->end; ++i)
        routines.add_scaled(block->row(i) + begin, -b[i], end - begin, b.data() + begin);
    });
  }
}

template class GrowingFactor<float>;
template class GrowingFactor<double>;

}  // namespace svmcore
