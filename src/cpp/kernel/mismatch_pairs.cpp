#include "kernel/mismatch_pairs.hpp"

#include <array>
#include <cstring>

namespace svmcore {
namespace {

constexpr std::uint8_t kUnknown = 255;  // a letter outside the alphabet, which matches nothing
constexpr Index kWindowsAtOnce = 255;   // so that their counts fit in a byte
constexpr Index kTargetsAtOnce = 2048;

// NOLINTNEXTLINE(modernize-use-using): GCC needs this
typedef std::uint8_t Bytes __attribute__((vector_size(16)));
constexpr Index kLanes = sizeof(Bytes);

Bytes load(const std::uint8_t* from) {
  Bytes bytes;
  std::memcpy(&bytes, from, sizeof bytes);
  return bytes;
}

void store(std::uint8_t* to, Bytes bytes) { std::memcpy(to, &bytes, sizeof bytes); }

// The ways to choose a word's letters, by the changes from each of two windows.
class Ways {
 public:
  explicit Ways(Index most) : size_(most + 1), counts_(size_ * size_, 0.0) { counts_[0] = 1; }

  // Positions at which so many letters agree with both windows, the left, the right, and neither.
  void extend(Index positions, double both, double left, double right, double neither) {
    for (; positions > 0; --positions) {
      for (Index i = size_ - 1; i >= 0; --i) {
        for (Index j = size_ - 1; j >= 0; --j) {
          counts_[i * size_ + j] = both * at(i, j) + left * at(i, j - 1) + right * at(i - 1, j) +
                                   neither * at(i - 1, j - 1);
        }
      }
    }
  }
  double total() const { return std::reduce(counts_.begin(), counts_.end()); }

 private:
  double at(Index i, Index j) const { return i < 0 || j < 0 ? 0 : counts_[i * size_ + j]; }

  Index size_;
  std::vector<double> counts_;
};

}  // namespace

// Strings end to end, with room to read whole vectors past the last.
struct MismatchPairs::Coded {
  std::vector<std::uint8_t> letters;
  std::vector<std::uint8_t> barred;     // 1 where no window of known letters begins, or 0
  std::vector<std::vector<Index>> odd;  // by string, the windows with unknown letters that count
  Indices starts;
};

MismatchPairs::MismatchPairs(SubstringRule rule) : rule_(std::move(rule)) {
  require(rule_.length > rule_.mismatches && rule_.mismatches >= 0 && rule_.length < kLimit &&
              !rule_.alphabet.empty() && std::ssize(rule_.alphabet) < kLimit,
          "the words or the alphabet are too long to be compared in pairs");
  for (Index different = 0; different <= std::min(2 * rule_.mismatches, rule_.length); ++different)
    by_distance_.push_back(common_words(different, 0, 0, 0));
}

double MismatchPairs::common_words(Index different, Index left_unknown, Index right_unknown,
                                   Index both_unknown) const {
  const auto letters = static_cast<double>(rule_.alphabet.size());
  Ways ways(rule_.mismatches);
  ways.extend(rule_.length - different - left_unknown - right_unknown - both_unknown, 1, 0, 0,
              letters - 1);
  ways.extend(different, 0, 1, 1, letters - 2);
  ways.extend(left_unknown, 0, 0, 1, letters - 1);
  ways.extend(right_unknown, 0, 1, 0, letters - 1);
  ways.extend(both_unknown, 0, 0, 0, letters);
  return ways.total();
}

auto MismatchPairs::encode(const Sequences& strings) const -> Coded {
  const Index padded = std::ssize(strings.letters) + rule_.length + kLanes;
  Coded coded{std::vector(padded, kUnknown), std::vector<std::uint8_t>(padded, 1),
              std::vector<std::vector<Index>>(strings.size()), strings.starts};
  for (Index row = 0; row < strings.size(); ++row) {
    const Index first = strings.starts[row];
    for (Index at = first, unknown = 0; at < strings.starts[row + 1]; ++at) {
      coded.letters[at] = static_cast<std::uint8_t>(rule_.alphabet.find(strings.letters[at]));
      unknown += coded.letters[at] == kUnknown ? 1 : 0;
      const Index window = at + 1 - rule_.length;
      if (window < first) continue;
      if (unknown == 0) coded.barred[window] = 0;
      if (unknown > 0 && unknown <= rule_.mismatches) coded.odd[row].push_back(window);
      unknown -= coded.letters[window] == kUnknown ? 1 : 0;
    }
  }
  return coded;
}

double MismatchPairs::of_odd_windows(const std::uint8_t* left, const std::uint8_t* right) const {
  std::array<Index, 4> counts{};  // different, and unknown in the left, the right and both
  Index all = 0;
  for (Index at = 0; at < rule_.length; ++at) {
    const int kind = (left[at] == kUnknown ? 1 : 0) + (right[at] == kUnknown ? 2 : 0);
    const Index changed = kind > 0 || left[at] != right[at] ? 1 : 0;
    counts[kind] += changed;
    all += changed;
  }
  return all > 2 * rule_.mismatches ? 0 : common_words(counts[0], counts[1], counts[2], counts[3]);
}

// Windows are compared along diagonals, a vector of them at a time: from one pair to the next, one
// letter leaves and one enters. counts[d][j] says how many left windows lie at distance d from j.
void MismatchPairs::add_known(const Coded& left, Range windows, const Coded& right, Range targets,
                              double* sums) const {
  const Index length = rule_.length;
  const Index width = round_up(targets.size(), kLanes);
  const Index rows = windows.size();
  const Index distances = std::ssize(by_distance_);
  const std::uint8_t* x = &left.letters[windows.begin];
  const std::uint8_t* z = &right.letters[targets.begin];
  std::vector<std::uint8_t> diagonals(rows + width + kLanes);  // by j - i + rows
  std::vector<std::uint8_t> counts(distances * width, 0);
  const auto distance_of = [&](Index i, Index j) {
    std::uint8_t distance = 0;
    for (Index k = 0; k < length; ++k) distance += x[i + k] != z[j + k] ? 1 : 0;
    return distance;
  };
  for (Index j = 0; j < width; j += kLanes) {
    Bytes distance{};
    for (Index k = 0; k < length; ++k) distance -= load(z + j + k) != x[k];
    store(&diagonals[rows + j], distance);
  }
  for (Index i = 0; i < rows; ++i) {
    std::uint8_t* line = &diagonals[rows - i];
    line[0] = distance_of(i, 0);
    for (Index d = 0; d < distances && left.barred[windows.begin + i] == 0; ++d) {
      std::uint8_t* found = &counts[d * width];
      for (Index j = 0; j < width; j += kLanes)
        store(found + j, load(found + j) - (load(line + j) == static_cast<std::uint8_t>(d)));
    }
    const std::uint8_t leaving = x[i];
    const std::uint8_t entering = x[i + length];
    for (Index j = 0; j < width; j += kLanes)
      store(line + j,
            load(line + j) - (load(z + j) == leaving) + (load(z + j + length) == entering));
  }
  for (Index d = 0; d < distances; ++d) {
    for (Index j = 0; j < targets.size(); ++j) sums[j] += by_distance_[d] * counts[d * width + j];
  }
}

void MismatchPairs::add_row(const Coded& left, Index a, const Coded& right, Range columns,
                            double* out, Team& team) const {
  const Index length = rule_.length;
  const Range own_windows{left.starts[a], left.starts[a + 1] - length + 1};
  const Index end = right.starts[columns.end];
  Index b = columns.begin;
  for (Index first = right.starts[b]; first < end; first += kTargetsAtOnce) {
    const Range targets{first, std::min(end, first + kTargetsAtOnce)};
    std::vector<double> sums(targets.size(), 0.0);
    for (Index from = own_windows.begin; from < own_windows.end; from += kWindowsAtOnce) {
      team.checkpoint();
      add_known(left, {from, std::min(own_windows.end, from + kWindowsAtOnce)}, right, targets,
                sums.data());
    }
    for (Index at = first; at < targets.end; ++at) {
      while (right.starts[b + 1] <= at) ++b;
      if (right.barred[at] == 0) out[b - columns.begin] += sums[at - first];
    }
  }
  for (b = columns.begin; b < columns.end; ++b) {
    double& sum = out[b - columns.begin];
    for (const Index other : right.odd[b]) {
      team.checkpoint();
      for (Index own = own_windows.begin; own < own_windows.end; ++own) {
        if (left.barred[own] == 0) sum += of_odd_windows(&left.letters[own], &right.letters[other]);
      }
    }
    for (const Index own : left.odd[a]) {
      team.checkpoint();
      for (Index other = right.starts[b]; other + length <= right.starts[b + 1]; ++other)
        sum += of_odd_windows(&left.letters[own], &right.letters[other]);
    }
  }
}

void MismatchPairs::fill(const Sequences& left, const Sequences& right, double* out,
                         Team& team) const {
  const Coded rows = encode(left);
  const Coded columns = encode(right);
  std::fill_n(out, left.size() * right.size(), 0.0);
  team.run(left.size(), [&](Index a) {
    add_row(rows, a, columns, {0, right.size()}, out + a * right.size(), team);
  });
}

void MismatchPairs::fill_diagonal(const Sequences& strings, double* out, Team& team) const {
  const Coded coded = encode(strings);
  std::fill_n(out, strings.size(), 0.0);
  team.run(strings.size(), [&](Index a) { add_row(coded, a, coded, {a, a + 1}, out + a, team); });
}

}  // namespace svmcore
