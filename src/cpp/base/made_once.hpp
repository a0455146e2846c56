#pragma once

#include <atomic>
#include <memory>

namespace svmcore {

// A value that is made on first use, in an object that outlives calls. It has no lock, which a fork
// could catch held: threads that race each make the value, and all get the first.
template <class T>
class MadeOnce {
 public:
  MadeOnce() = default;
  ~MadeOnce() { delete value_.load(); }
  MadeOnce(const MadeOnce&) = delete;
  MadeOnce& operator=(const MadeOnce&) = delete;

  template <class Make>
  const T& get(Make make) const {
    const T* first = value_.load();
    if (first != nullptr) return *first;
    auto made = std::make_unique<const T>(make());
    return value_.compare_exchange_strong(first, made.get()) ? *made.release() : *first;
  }

 private:
  mutable std::atomic<const T*> value_ = nullptr;
};

}  // namespace svmcore
