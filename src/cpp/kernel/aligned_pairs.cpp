#include "kernel/aligned_pairs.hpp"

#include <bit>

namespace svmcore {
namespace {

constexpr Index kBits = 64;

// The bits in which some letters differ. The others cannot tell two letters apart.
std::vector<unsigned> telling_bits(const Sequences& left, const Sequences& right) {
  std::uint32_t differing = 0;
  for (const Sequences* side : {&left, &right}) {
    for (const char32_t letter : side->letters) differing |= letter ^ left.letters[0];
  }
  std::vector<unsigned> bits;
  for (; differing != 0; differing &= differing - 1) bits.push_back(std::countr_zero(differing));
  return bits;
}

// planes[string][bit][word] has that bit of 64 letters.
std::vector<std::uint64_t> bit_planes(const Sequences& strings, std::span<const unsigned> bits,
                                      Index length) {
  const Index words = ceil_div(length, kBits);
  std::vector<std::uint64_t> planes(strings.size() * bits.size() * words, 0);
  std::uint64_t* plane = planes.data();
  for (Index row = 0; row < strings.size(); ++row) {
    const Text letters = strings[row];
    require(std::ssize(letters) == length, "the strings must be equally long");
    for (const unsigned bit : bits) {
      for (Index at = 0; at < length; ++at)
        plane[at / kBits] |= std::uint64_t{(letters[at] >> bit) & 1U} << (at % kBits);
      plane += words;
    }
  }
  return planes;
}

// Plain arithmetic vectorises, and needs no instruction that a baseline processor lacks.
std::uint64_t count_bits(std::uint64_t bits) {
  bits -= (bits >> 1U) & 0x5555555555555555ULL;
  bits = (bits & 0x3333333333333333ULL) + ((bits >> 2U) & 0x3333333333333333ULL);
  bits = (bits + (bits >> 4U)) & 0x0F0F0F0F0F0F0F0FULL;
  return (bits * 0x0101010101010101ULL) >> 56U;
}

}  // namespace

AlignedPairs::AlignedPairs(Index degree) : degree_(degree) {
  require(degree >= 1, "the degree must be at least 1");
}

double AlignedPairs::weight_of(Index letters) const {
  const auto degree = static_cast<double>(degree_);
  return 2 * static_cast<double>(degree_ - letters + 1) / (degree * (degree + 1));
}

double AlignedPairs::sum_of_runs(std::span<std::uint64_t> agree) const {
  double sum = 0;
  for (Index letters = 1; letters <= degree_; ++letters) {
    std::uint64_t count = 0;
    for (std::size_t word = 0; word + 1 < agree.size(); ++word) {
      count += count_bits(agree[word]);
      agree[word] &= (agree[word] >> 1U) | (agree[word + 1] << 63U);
    }
    if (count == 0) break;
    sum += weight_of(letters) * static_cast<double>(count);
  }
  return sum;
}

void AlignedPairs::fill(const Sequences& left, const Sequences& right, double* out,
                        Team& team) const {
  const Index rows = left.size();
  const Index columns = right.size();
  std::fill_n(out, rows * columns, 0.0);
  if (rows == 0 || left[0].empty()) return;
  const Index length = std::ssize(left[0]);
  const Index words = ceil_div(length, kBits);
  const std::vector<unsigned> bits = telling_bits(left, right);
  const Index stride = std::ssize(bits) * words;
  const std::vector<std::uint64_t> own = bit_planes(left, bits, length);
  const std::vector<std::uint64_t> other = bit_planes(right, bits, length);
  std::vector<std::uint64_t> agree(words + 1, 0);
  for (Index a = 0; a < rows; ++a) {
    team.checkpoint();
    for (Index b = 0; b < columns; ++b) {
      std::fill_n(agree.begin(), words, ~std::uint64_t{0});
      agree[words - 1] >>= words * kBits - length;
      for (Index first = 0; first < stride; first += words) {
        for (Index word = 0; word < words; ++word)
          agree[word] &= ~(own[a * stride + first + word] ^ other[b * stride + first + word]);
      }
      *out++ = sum_of_runs(agree);
    }
  }
}

void AlignedPairs::fill_diagonal(const Sequences& strings, double* out, Team& /*team*/) const {
  for (Index row = 0; row < strings.size(); ++row) {
    const Index length = std::ssize(strings[row]);
    out[row] = 0;
    for (Index letters = 1; letters <= std::min(degree_, length); ++letters)
      out[row] += weight_of(letters) * static_cast<double>(length - letters + 1);
  }
}

}  // namespace svmcore
