#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include "base/types.hpp"

namespace svmcore {

// Memory on a cache-line boundary. Large blocks come straight from the system, on huge pages where
// it has them: first touch is several times cheaper, and freeing really returns them.
void* allocate_aligned(std::size_t bytes);
void release_aligned(void* memory, std::size_t bytes) noexcept;

// An aligned array of numbers that starts uninitialised.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size)
      : data_(static_cast<T*>(allocate_aligned(size * sizeof(T))), Release{size}) {}
  Buffer(Index size, T value) : Buffer(size) { std::fill_n(data(), size, value); }

  // Makes room for `wanted` elements. The contents do not survive growth.
  void make_room(Index wanted) {
    if (wanted > size()) *this = Buffer(wanted);
  }

  Index size() const { return data_ ? data_.get_deleter().size : 0; }
  T* data() { return data_.get(); }
  const T* data() const { return data_.get(); }
  T& operator[](Index at) { return data()[at]; }
  const T& operator[](Index at) const { return data()[at]; }

 private:
  struct Release {
    Index size;
    void operator()(T* memory) const noexcept { release_aligned(memory, size * sizeof(T)); }
  };
  std::unique_ptr<T, Release> data_{nullptr, Release{0}};
};

}  // namespace svmcore
