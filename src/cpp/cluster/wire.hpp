#pragma once

// Messages as bytes. All machines of a cluster run the same build, so numbers go as they lie in
// memory. A struct with vectors in it lists its members in an overload of `fields`.

#include <cstring>
#include <optional>
#include <tuple>

#include "base/types.hpp"

namespace svmcore::wire {

template <class T>
concept Plain = std::is_trivially_copyable_v<T>;

struct Tag {};  // lets a lookup find the overloads of `fields` that are declared later

// Shows `copy` the bytes of each part in turn. Whether it reads or writes them, lengths come first.
template <class T, class Copy>
void walk(T& value, Copy& copy) {
  if constexpr (Plain<T>) {
    copy(&value, sizeof(T));
  } else if constexpr (requires { value.has_value(); }) {
    bool present = value.has_value();
    walk(present, copy);
    if (present) walk(value ? *value : value.emplace(), copy);
  } else if constexpr (requires { value.data(); }) {
    if constexpr (requires { value.resize(0); }) {
      std::size_t length = value.size();
      walk(length, copy);
      value.resize(length);
    }
    if constexpr (Plain<typename T::value_type>) {
      if (!value.empty()) copy(value.data(), value.size() * sizeof(value[0]));
    } else {
      for (auto& item : value) walk(item, copy);
    }
  } else {
    std::apply([&](auto&... members) { (walk(members, copy), ...); }, fields(Tag{}, value));
  }
}

template <class T>
std::string packed(T value) {
  std::string bytes;
  auto write = [&](const void* from, std::size_t size) {
    bytes.append(static_cast<const char*>(from), size);
  };
  walk(value, write);
  return bytes;
}

template <class T>
T unpacked(std::string_view bytes) {
  constexpr auto kMismatch = "a message does not fit: every worker needs the same svmcore";
  auto read = [&](void* to, std::size_t size) {
    require(size <= bytes.size(), kMismatch);
    std::memcpy(to, bytes.data(), size);
    bytes.remove_prefix(size);
  };
  T value;
  walk(value, read);
  require(bytes.empty(), kMismatch);
  return value;
}

}  // namespace svmcore::wire
