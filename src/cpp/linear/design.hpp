#pragma once

#include "base/buffer.hpp"
#include "base/rounding.hpp"
#include "data/matrix.hpp"
#include "linear/vectors.hpp"

namespace svmcore::linear {

template <class T>
struct DenseRow {
  static constexpr bool kDense = true;
  const T* values;
  Index size;
  const simd::Routines<T>& routines;

  Index column(Index at) const { return at; }
  double dot(const double* w) const { return routines.dot(values, w, size); }
  void add_to(double factor, double* w) const { routines.add_scaled(values, factor, size, w); }
  void prefetch() const { __builtin_prefetch(values); }
};

template <class T>
struct SparseRow {
  static constexpr bool kDense = false;
  const T* values;
  const std::uint32_t* columns;
  Index size;

  Index column(Index at) const { return columns[at]; }
  double dot(const double* w) const {
    double even = 0;
    double odd = 0;
    Index at = 0;
    for (; at + 1 < size; at += 2) {
      even += values[at] * w[columns[at]];
      odd += values[at + 1] * w[columns[at + 1]];
    }
    return (at < size ? even + values[at] * w[columns[at]] : even) + odd;
  }
  void add_to(double factor, double* w) const {
    for (Index at = 0; at < size; ++at) w[columns[at]] += factor * values[at];
  }
  void prefetch() const {
    __builtin_prefetch(values);
    __builtin_prefetch(reinterpret_cast<const char*>(values) + 64);
    __builtin_prefetch(columns);
  }
};

enum class Bias : std::uint8_t { none, penalised, free };

// The matrix X of a linear problem: the one copy that is made of the caller's rows.
//
// Column 0 carries the bias: it is all ones, or all zeros if there is none. Empty columns are left
// out. Under a free bias, columns are centred where that costs neither room nor digits. Storage is
// dense or sparse as the density suggests, whichever container the rows came in.
//
// With k functions, coefficients are laid out [column][k] and values [row][k].
class Design {
 public:
  // The matrix must outlive the design.
  Design(const Matrix& matrix, Indices rows, Bias bias, TimedTeam& team);

  Index rows() const { return rows_; }
  Index columns() const { return std::ssize(origins_); }
  Index stored() const { return dense_ ? rows_ * columns() : starts_[rows_]; }
  bool is_dense() const { return dense_; }
  Bias bias() const { return bias_; }
  Index row_size(Index i) const { return dense_ ? columns() : starts_[i + 1] - starts_[i]; }
  // What was subtracted from the first columns.
  Doubles centres() const { return centres_; }
  // Of each row, without the bias.
  Doubles squared_lengths() const { return squared_lengths_; }

  // Calls visit(row_at), so that loops are compiled for each storage. row_at(i) gives a row.
  template <class Visit>
  decltype(auto) with_rows(Visit visit) const {
    return narrow_.size() > 0 ? with_rows(narrow_.data(), visit) : with_rows(wide_.data(), visit);
  }

  // out = X w.
  void multiply(Doubles w, Vector& out, TimedTeam& team) const;
  // out += X' factors. Rows whose factor is zero cost nothing. Returns the most additions that
  // one term went through.
  Index add_transposed(Doubles factors, Vector& out, TimedTeam& team) const;
  // out += X' diag(weights) X w for one function, reading each row once.
  void add_curved(Doubles weights, Doubles w, Vector& out, TimedTeam& team) const;
  // out += X' curve(X w) in float32, for dense storage. `curve` changes some rows of `values`.
  using Curve = std::function<void(Range, double*)>;
  void add_curved_roughly(const Curve& curve, Doubles w, Vector& values, Vector& out,
                          TimedTeam& team) const;
  // The diagonal of X' diag(weights) X.
  Vector weighted_squares(Doubles weights, TimedTeam& team) const;
  // out += the lower triangle of X' diag(weights) X, on a rising list of columns.
  void add_gram(Doubles weights, Indices columns, Vector& out, TimedTeam& team) const;

  // The values of the exported functions, and a bound on each row's errors.
  void multiply_exactly(Doubles w, Vector& out, Vector& errors, TimedTeam& team) const;
  // X'(beta + low), for columns that are centred exactly, or not at all.
  std::vector<Bounded> transposed_exactly(Doubles beta, Doubles low, bool centred,
                                          TimedTeam& team) const;

  // Estimated cycles a row: of one product, and of add_gram on all columns.
  double product_cycles() const;
  double gram_cycles() const;

  // Between one function's coefficients here, `stride` apart, and the caller's w and intercept.
  void import_function(const double* coef, double intercept, double* w, Index stride) const;
  double export_function(const double* w, Index stride, double* coef) const;

 private:
  template <class T, class Visit>
  decltype(auto) with_rows(const T* values, Visit visit) const {
    if (dense_) {
      return visit([values, size = columns(), &routines = simd::routines<T>()](Index i) {
        return DenseRow<T>{values + i * size, size, routines};
      });
    }
    return visit([values, columns = indices_.data(), starts = starts_.data()](Index i) {
      return SparseRow<T>{values + starts[i], columns + starts[i], starts[i + 1] - starts[i]};
    });
  }

  struct Survey;
  std::vector<std::uint32_t> number_columns(const Survey& survey, Doubles centres);
  template <class T>
  void pack(const Matrix& matrix, Indices rows, const std::vector<std::uint32_t>& places, T* values,
            TimedTeam& team);
  // Adds to `out` what add(range of rows, partial sum) gives over fixed cuts, and returns the most
  // additions in a row.
  Index accumulate(double cycles, Vector& out, TimedTeam& team,
                   const std::function<void(Range, double*)>& add) const;

  const Matrix& matrix_;
  std::vector<Index> sources_;  // the caller's number for each row
  Index rows_;
  Bias bias_;
  bool dense_ = false;
  std::vector<Index> origins_;  // the caller's number for each column
  Vector centres_;              // of the first columns; the rest are not moved
  Buffer<double> wide_;
  Buffer<float> narrow_;
  Buffer<std::uint32_t> indices_;
  std::vector<Index> starts_;
  Vector squared_lengths_;
  double stored_squared_ = 0;  // the sum, over the rows, of their squared numbers of entries
};

}  // namespace svmcore::linear
