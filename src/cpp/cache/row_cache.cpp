#include "cache/row_cache.hpp"

namespace svmcore {
namespace {

constexpr Index kSmallestSlab = Index{64} << 10U;
constexpr Index kLargestSlab = Index{4} << 20U;
constexpr Index kFewestSlabs = 16;
// What the index spends on one row. A slab leaves as much untouched at its end, for the budget.
constexpr Index kIndexBytes = 96;

}  // namespace

RowCache::RowCache(Index budget_bytes) : budget_(budget_bytes) {}

Index RowCache::bytes_held() const {
  const std::scoped_lock lock(mutex_);
  return held_;
}

void RowCache::empty(Slab& slab) {
  for (const Key& key : slab.keys) {
    const auto place = places_.find(key);  // absent or elsewhere, if its lease did not publish it
    if (place != places_.end() && place->second.slab == &slab) places_.erase(place);
  }
  slab.keys.clear();
  slab.used = 0;
}

RowCache::Slab* RowCache::slab_with_room(Index bytes) {
  if (filling_ != nullptr) {
    const Index charged = filling_->used + std::ssize(filling_->keys) * kIndexBytes;
    if (charged + bytes <= filling_->memory.size()) return filling_;
  }

  // Slabs grow with the cache, so that a small fit stays small.
  const Index usual =
      std::min(std::clamp(held_, kSmallestSlab, kLargestSlab), budget_ / kFewestSlabs);
  const Index size = usual >= 8 * bytes ? usual : std::max<Index>(usual / bytes, 1) * bytes;
  while (held_ + size > budget_) {
    crowded_ = true;
    auto oldest = slabs_.end();
    for (auto slab = slabs_.begin(); slab != slabs_.end(); ++slab) {
      if ((*slab)->pins > 0) continue;
      if (oldest == slabs_.end() || (*slab)->last_use < (*oldest)->last_use) oldest = slab;
    }
    if (oldest == slabs_.end()) return nullptr;
    empty(**oldest);
    filling_ = oldest->get();
    if (filling_->memory.size() >= size) return filling_;
    held_ -= filling_->memory.size();
    filling_ = nullptr;
    slabs_.erase(oldest);
  }
  try {
    slabs_.push_back(std::make_unique<Slab>(Slab{.memory = Buffer<std::byte>(size)}));
  } catch (const std::bad_alloc&) {
    budget_ = held_;  // the machine has less than was promised; carry on with what there is
    crowded_ = true;
    return nullptr;
  }
  held_ += size;
  filling_ = slabs_.back().get();
  return filling_;
}

RowCache::Lease RowCache::lease(Index series, Indices rows, Index room_bytes) {
  std::vector<Lease::Row> leased(rows.size());
  const std::scoped_lock lock(mutex_);
  ++clock_;
  const auto pin = [&](Lease::Row& row, Place place) {
    row.memory = place.memory;
    row.slab = place.slab;
    ++place.slab->pins;
    place.slab->last_use = clock_;
  };
  for (Index at = 0; at < std::ssize(rows); ++at) {
    leased[at].key = {series, rows[at]};
    const auto place = places_.find(leased[at].key);
    leased[at].found = place != places_.end();
    if (leased[at].found) pin(leased[at], place->second);
  }
  const Index bytes = round_up(room_bytes, 64);
  for (Lease::Row& row : leased) {
    if (row.found || bytes == 0) continue;
    Slab* slab = slab_with_room(bytes + kIndexBytes);
    if (slab == nullptr) break;
    pin(row, {slab->memory.data() + slab->used, slab});
    slab->used += bytes;
    slab->keys.push_back(row.key);
  }
  return {*this, std::move(leased)};
}

void RowCache::Lease::publish() {
  const std::scoped_lock lock(cache_.mutex_);
  for (const Row& row : rows_) {
    if (row.found || row.memory == nullptr || cache_.places_.contains(row.key)) continue;
    cache_.places_.emplace(row.key, Place{row.memory, row.slab});
  }
}

RowCache::Lease::~Lease() {
  const std::scoped_lock lock(cache_.mutex_);
  for (const Row& row : rows_) {
    if (row.slab != nullptr) --row.slab->pins;
  }
}

}  // namespace svmcore
