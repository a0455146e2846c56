#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>

#include "base/types.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace svmcore {

// An array of numbers that starts on a cache line, and uninitialised.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size) : memory_(new std::byte[size * sizeof(T) + kCacheLine]), size_(size) {
#ifdef __SANITIZE_ADDRESS__  // or the room for alignment would hide an overrun by one vector
    __asan_poison_memory_region(memory_.get(), size * sizeof(T) + kCacheLine);
    __asan_unpoison_memory_region(data(), size * sizeof(T));
#endif
  }
  Buffer(Index size, T value) : Buffer(size) { std::fill_n(data(), size, value); }

  // Makes room for `wanted` elements. The contents do not survive growth.
  void make_room(Index wanted) {
    if (wanted <= size()) return;
    memory_.reset();
    *this = Buffer(wanted);
  }

  Index size() const { return memory_ ? size_ : 0; }
  T* data() { return aligned(); }
  const T* data() const { return aligned(); }
  T& operator[](Index at) { return data()[at]; }
  const T& operator[](Index at) const { return data()[at]; }

 private:
  // Aligning by hand is quicker than the allocator's aligned path, and fragments its heap less.
  static constexpr std::uintptr_t kCacheLine = 64;
  T* aligned() const {
    const auto lead = -reinterpret_cast<std::uintptr_t>(memory_.get()) % kCacheLine;
    return reinterpret_cast<T*>(memory_.get() + lead);
  }

  std::unique_ptr<std::byte[]> memory_;
  Index size_ = 0;
};

}  // namespace svmcore
