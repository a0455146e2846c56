#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "simd/routines.hpp"

namespace svmcore::simd {

// The levels that this processor can run, the widest last.
std::vector<std::string> available_levels();

// The widest level, or the one that the environment variable SVMCORE_SIMD names.
const Level& active_level();

template <class T>
const Routines<T>& routines() {
  if constexpr (std::is_same_v<T, float>) {
    return active_level().float32;
  } else {
    return active_level().float64;
  }
}

}  // namespace svmcore::simd
