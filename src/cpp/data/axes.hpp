#pragma once

#include "data/matrix.hpp"

namespace svmcore {

// A space in which rows are points. Its axes are some columns of some tables, each with an origin
// and a scale. The tables must outlive it.
class Axes {
 public:
  // `columns` rises, and `origin` has an entry for each of them.
  void append(const Matrix& matrix, std::vector<Index> columns, std::vector<double> origin,
              double scale);

  Index size() const { return size_; }

  // Writes size() coordinates, each rounded twice in float64 and then to T.
  template <class T>
  void read(Index row, T* out) const;
  // One coordinate of many rows.
  void read_axis(Index axis, Indices rows, double* out) const;

  void prefetch_ahead(Indices rows, Index at) const {
    for (const Table& table : tables_) table.matrix->prefetch_ahead(rows, at);
  }

 private:
  struct Table {
    const Matrix* matrix;
    std::vector<Index> columns;
    std::vector<double> origin;
    double scale;
  };

  std::vector<Table> tables_;
  Index size_ = 0;
};

}  // namespace svmcore
