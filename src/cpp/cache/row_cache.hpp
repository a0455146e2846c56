#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "base/buffer.hpp"

namespace svmcore {

// Rows of bytes under a budget, each known by a series and a number within it. Safe on any thread.
//
// Rows are laid one after another into slabs, which are allocated on demand. When the budget is
// spent, the slab that has gone unused for longest is emptied and filled again.
class RowCache {
  struct Slab;
  struct Key {
    Index series;
    Index row;
    bool operator==(const Key&) const = default;
  };

 public:
  // Keeps a batch of rows in place while it lives.
  class Lease {
   public:
    ~Lease();
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    // Null if the row was neither found nor given room.
    std::byte* row(Index at) const { return rows_[at].memory; }
    bool found(Index at) const { return rows_[at].found; }

    // Declares the rows that were given room to be filled, so that later leases find them.
    void publish();

   private:
    friend class RowCache;
    struct Row {
      Key key;
      std::byte* memory;
      Slab* slab;
      bool found;
    };
    Lease(RowCache& cache, std::vector<Row> rows) : cache_(cache), rows_(std::move(rows)) {}

    RowCache& cache_;
    std::vector<Row> rows_;
  };

  explicit RowCache(Index budget_bytes);

  // Looks up rows of one series. If `room_bytes` is positive, missing rows get that much room, as
  // far as the budget allows.
  Lease lease(Index series, Indices rows, Index room_bytes);

  // Whether the budget has ever been too small.
  bool crowded() const { return crowded_.load(); }
  Index bytes_held() const;

 private:
  struct Slab {
    Buffer<std::byte> memory;
    Index used = 0;
    Index pins = 0;
    Index last_use = 0;
    std::vector<Key> keys;
  };
  struct Place {
    std::byte* memory;
    Slab* slab;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const noexcept {
      return scramble(static_cast<std::uint64_t>(key.series)) + static_cast<std::size_t>(key.row);
    }
  };

  Slab* slab_with_room(Index bytes);
  void empty(Slab& slab);

  Index budget_;
  Index held_ = 0;
  Index clock_ = 0;
  Slab* filling_ = nullptr;
  std::vector<std::unique_ptr<Slab>> slabs_;
  std::unordered_map<Key, Place, Hash> places_;
  std::atomic<bool> crowded_{false};
  mutable std::mutex mutex_;
};

}  // namespace svmcore
