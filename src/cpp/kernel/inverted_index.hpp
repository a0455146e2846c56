#pragma once

#include "kernel/points.hpp"

namespace svmcore {

// A group of wide sparse rows, stored feature by feature. A streamed row then touches only the
// entries that share a feature with it. simd::Postings describes the layout.
template <class T>
class InvertedIndex {
 public:
  InvertedIndex() = default;
  InvertedIndex(const Encoded<T>& encoded, Index first, Index count, Index width);

  simd::Postings<T> postings() const {
    return {mask_, starts_.data(), lanes_.data(), values_.data(),
            features_.size() > 0 ? features_.data() : nullptr};
  }

 private:
  std::uint32_t mask_ = 0;
  std::vector<std::uint32_t> starts_;
  Buffer<std::uint16_t> lanes_;
  Buffer<T> values_;
  Buffer<std::uint32_t> features_;
};

}  // namespace svmcore
