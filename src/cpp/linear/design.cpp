#include "linear/design.hpp"

#include <bit>
#include <cmath>

namespace svmcore::linear {
namespace {

constexpr Index kSampleRows = 128;
constexpr double kLargeOffset = 4;         // times the spread of a column
constexpr double kFasterDense = 0.3;       // the density from which vector loops win
constexpr double kSmallerDense = 2.0 / 3;  // and from which dense storage is also smaller
constexpr double kSmallCopy = 1e6;         // entries, below which room is of no concern

bool holds_float32(const Matrix& matrix) {
  return matrix.with_view([](const auto& view) { return sizeof(*view.values) == sizeof(float); });
}

// The entries of one row that are not zero. Listing them takes no branch.
class Nonzeros {
 public:
  explicit Nonzeros(const Matrix& matrix)
      : values(matrix.columns + 1), columns(matrix.columns + 1), matrix_(matrix) {}

  Index read(Indices rows, Index at) {
    matrix_.prefetch_ahead(rows, at);
    return matrix_.with_view(
        [row = rows[at], to = values.data(), where = columns.data()](auto view) {
          Index count = 0;
          view.for_each_stored(row, [&](Index column, double value) {
            to[count] = value;
            where[count] = static_cast<std::uint32_t>(column);
            count += (std::bit_cast<std::uint64_t>(value) << 1U) != 0 ? 1 : 0;
          });
          return count;
        });
  }

  Buffer<double> values;
  Buffer<std::uint32_t> columns;

 private:
  const Matrix& matrix_;
};

// A centre for each column, judged from a sample; zero where it stays in place.
Vector choose_centres(const Matrix& matrix, Indices rows, bool small) {
  const std::vector<Index> sample = evenly_spaced(rows, kSampleRows);
  const auto count = static_cast<double>(sample.size());
  Vector centres(matrix.columns, 0.0);
  std::vector<std::uint8_t> seen(matrix.columns, 0);
  for (const Index row : sample) {
    matrix.for_each_nonzero(row, [&](Index column, double value) {
      centres[column] += value / count;
      ++seen[column];
    });
  }
  // Centring float32 needs a float64 copy, which only a large offset is worth.
  const bool costly = !small && holds_float32(matrix);
  bool needed = false;
  for (Index column = 0; column < matrix.columns; ++column) {
    if (seen[column] < 0.9 * count) centres[column] = 0;
    if (!costly || needed || centres[column] == 0) continue;
    double spread = 0;
    for (const Index row : sample) {
      const double value = matrix.with_view([&](const auto& view) { return view.at(row, column); });
      spread = std::max(spread, std::abs(value - centres[column]));
    }
    needed = spread > 0 && std::abs(centres[column]) > kLargeOffset * spread;
  }
  if (costly && !needed) std::ranges::fill(centres, 0.0);
  return centres;
}

}  // namespace

// Which columns have entries, and how many each row has outside the centred columns.
struct Design::Survey {
  std::vector<std::uint8_t> used;
  std::vector<Index> counts;

  Survey(const Matrix& matrix, Indices rows, Doubles centres, TimedTeam& team)
      : used(matrix.columns, 0), counts(rows.size()) {
    std::vector<std::uint8_t> stays(matrix.columns);
    std::ranges::transform(centres, stays.begin(), [](double centre) { return centre == 0; });
    std::mutex mutex;
    team.split(std::ssize(rows), 2 * matrix.stored_per_row(), 1, [&](Index begin, Index end) {
      std::vector<std::uint8_t> found(matrix.columns, 0);
      Nonzeros row(matrix);
      for (Index i = begin; i < end; ++i) {
        const std::span columns(row.columns.data(), row.read(rows, i));
        std::uint8_t* marks = found.data();
        const std::uint8_t* counted = stays.data();
        Index count = 0;
        for (const std::uint32_t column : columns) {
          marks[column] = 1;
          count += counted[column];
        }
        counts[i] = count;
      }
      const std::scoped_lock lock(mutex);
      std::ranges::transform(used, found, used.begin(), std::bit_or{});
    });
  }
};

Design::Design(const Matrix& matrix, Indices rows, Bias bias, TimedTeam& team)
    : matrix_(matrix), sources_(rows.begin(), rows.end()), rows_(std::ssize(rows)), bias_(bias) {
  require(matrix.columns < std::numeric_limits<std::uint32_t>::max(), "X has too many columns");
  const bool small = static_cast<double>(rows_) * matrix.stored_per_row() < kSmallCopy;
  const Vector centres =
      bias == Bias::free ? choose_centres(matrix, rows, small) : Vector(matrix.columns, 0.0);
  const Survey survey(matrix, rows, centres, team);
  const std::vector<std::uint32_t> places = number_columns(survey, centres);

  starts_.assign(rows_ + 1, 0);
  for (Index i = 0; i < rows_; ++i) {
    const Index length = std::ssize(centres_) + survey.counts[i];
    starts_[i + 1] = starts_[i] + length;
    stored_squared_ += static_cast<double>(length) * static_cast<double>(length);
  }
  const double cells = static_cast<double>(rows_) * static_cast<double>(columns());
  const bool has_room = small || matrix.with_view([](const auto& view) { return view.kDense; });
  dense_ = static_cast<double>(starts_[rows_]) >= cells * (has_room ? kFasterDense : kSmallerDense);
  if (dense_) starts_ = {};
  if (!dense_) indices_ = Buffer<std::uint32_t>(stored());
  if (!small && holds_float32(matrix) && centres_.size() == 1) {
    narrow_ = Buffer<float>(stored());
    pack(matrix, rows, places, narrow_.data(), team);
  } else {
    wide_ = Buffer<double>(stored());
    pack(matrix, rows, places, wide_.data(), team);
  }
}

// The bias comes first, then the centred columns, then the rest. Returns each column's place.
std::vector<std::uint32_t> Design::number_columns(const Survey& survey, Doubles centres) {
  std::vector<std::uint32_t> places(centres.size(), 0);
  origins_ = {-1};
  centres_ = {0};
  for (const bool centred : {true, false}) {
    for (Index column = 0; column < std::ssize(centres); ++column) {
      if (survey.used[column] == 0 || (centres[column] != 0) != centred) continue;
      places[column] = static_cast<std::uint32_t>(origins_.size());
      origins_.push_back(column);
      if (centred) centres_.push_back(centres[column]);
    }
  }
  return places;
}

template <class T>
void Design::pack(const Matrix& matrix, Indices rows, const std::vector<std::uint32_t>& places,
                  T* values, TimedTeam& team) {
  const Index fixed = dense_ ? columns() : std::ssize(centres_);  // entries that every row has
  squared_lengths_.resize(rows_);
  team.split(rows_, 4 * matrix.stored_per_row(), 1, [&](Index begin, Index end) {
    Nonzeros row(matrix);
    for (Index i = begin; i < end; ++i) {
      const Index start = dense_ ? i * fixed : starts_[i];
      T* line = values + start;
      std::uint32_t* where = dense_ ? nullptr : indices_.data() + start;
      std::fill_n(line, fixed, T{0});
      if (!dense_) std::iota(where, where + fixed, 0);
      Index length = fixed;
      for (Index k = 0, count = row.read(rows, i); k < count; ++k) {
        const std::uint32_t place = places[row.columns[k]];
        if (place >= fixed) where[length++] = place;
        line[place >= fixed ? length - 1 : place] = static_cast<T>(row.values[k]);
      }
      for (Index k = 1; k < std::ssize(centres_); ++k) line[k] -= static_cast<T>(centres_[k]);
      line[0] = bias_ == Bias::none ? 0 : 1;
      squared_lengths_[i] = std::transform_reduce(line + 1, line + length, 0.0, std::plus{},
                                                  [](double x) { return x * x; });
    }
  });
}

void Design::import_function(const double* coef, double intercept, double* w, Index stride) const {
  w[0] = bias_ == Bias::none ? 0 : intercept;
  for (Index j = 1; j < columns(); ++j) w[j * stride] = coef[origins_[j]];
  for (Index j = 1; j < std::ssize(centres_); ++j) w[0] += centres_[j] * w[j * stride];
}

double Design::export_function(const double* w, Index stride, double* coef) const {
  CompensatedSum intercept;
  intercept.add(w[0]);
  for (Index j = 1; j < columns(); ++j) coef[origins_[j]] = w[j * stride];
  for (Index j = 1; j < std::ssize(centres_); ++j)
    intercept.add_product(-centres_[j], w[j * stride]);
  return intercept.value().high;
}

}  // namespace svmcore::linear
