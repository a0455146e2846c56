#include "kernel/inverted_index.hpp"

#include <bit>

#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

// Buckets larger than this are stored with every lane, which a vector loop reads faster. That may
// take up to three times the room.
std::uint32_t least_frequent(std::span<const std::uint32_t> sizes, std::uint32_t full, Index lanes,
                             Index entries) {
  std::vector<std::uint32_t> large;
  auto threshold = static_cast<std::uint32_t>(full / (2 * lanes)) + 1;
  std::ranges::copy_if(sizes, std::back_inserter(large),
                       [&](auto size) { return size > threshold; });
  const auto padding = [&](Index sum, std::uint32_t size) {
    return size > threshold ? sum + full - size : sum;
  };
  while (std::accumulate(large.begin(), large.end(), Index{0}, padding) > 2 * entries)
    threshold *= 2;
  return threshold;
}

}  // namespace

template <class T>
InvertedIndex<T>::InvertedIndex(const Encoded<T>& encoded, Index first, Index count, Index width) {
  const Index* rows = encoded.starts.data() + first;
  const Index entries = rows[count] - rows[0];
  require(entries < (Index{1} << 29U), "the rows of the sparse matrix have too many entries");
  // A table far wider than the group would cost more to clear than the group to store.
  const bool shared = width > 16 * entries + 1024;
  const Index buckets =
      shared ? static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(8 * entries + 1)))
             : width;
  mask_ = shared ? static_cast<std::uint32_t>(buckets - 1) : ~std::uint32_t{0};
  const std::uint32_t* columns = encoded.columns.data();

  // starts_[b + 1] is first the size of bucket b, then its write cursor, and so finally its end.
  starts_.assign(buckets + 1, 0);
  std::uint32_t* cursors = starts_.data() + 1;
  for (Index at = rows[0]; at < rows[count]; ++at) ++cursors[columns[at] & mask_];
  const auto full = static_cast<std::uint32_t>(round_up(count, simd::routines<T>().lanes));
  const std::uint32_t frequent = shared ? ~std::uint32_t{0}
                                        : least_frequent({cursors, starts_.size() - 1}, full,
                                                         simd::routines<T>().lanes, entries);
  std::vector<std::pair<Index, std::uint32_t>> to_spread;  // bucket and start
  std::uint32_t total = 0;
  for (Index bucket = 0; bucket < buckets; ++bucket) {
    const std::uint32_t size = cursors[bucket];
    cursors[bucket] = total;
    // Only the one column that stands for all unknown ones can hold a lane twice.
    const bool spreads = size > frequent && size <= full;
    if (spreads) to_spread.emplace_back(bucket, total);
    total += spreads ? full : size;
  }

  lanes_ = Buffer<std::uint16_t>(total);
  values_ = Buffer<T>(total);
  if (shared) features_ = Buffer<std::uint32_t>(Index{total} + 1);
  std::uint16_t* lanes = lanes_.data();
  T* values = values_.data();
  const T* source = encoded.values.data();
  for (Index lane = 0; lane < count; ++lane) {
    for (Index at = rows[lane]; at < rows[lane + 1]; ++at) {
      const std::uint32_t place = cursors[columns[at] & mask_]++;
      lanes[place] = static_cast<std::uint16_t>(lane);
      values[place] = source[at];
      if (shared) features_[place] = columns[at];
    }
  }

  std::vector<T> spread(full);
  for (const auto& [bucket, start] : to_spread) {
    std::ranges::fill(spread, T{0});
    for (std::uint32_t at = start; at < cursors[bucket]; ++at) spread[lanes[at]] = values[at];
    std::ranges::copy(spread, values + start);
    cursors[bucket] = start + full;
  }
}

template class InvertedIndex<float>;
template class InvertedIndex<double>;

}  // namespace svmcore
