#include "simd/dispatch.hpp"

#include <atomic>
#include <cstdlib>
#include <stdexcept>

namespace svmcore::simd {

// Each is simd/level.cpp, compiled for one instruction set.
const Level& level_baseline();
const Level& level_avx2();
const Level& level_avx512();
const Level& level_neon();

namespace {

std::vector<const Level*> runnable_levels() {
#ifdef __x86_64__
  std::vector<const Level*> levels{&level_baseline()};
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return levels;
  levels.push_back(&level_avx2());
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    levels.push_back(&level_avx512());
  }
  return levels;
#elif defined(__aarch64__)
  return {&level_neon()};  // every 64-bit Arm processor has it
#else
  return {&level_baseline()};
#endif
}

const Level& choose_level() {
  const std::vector<const Level*> levels = runnable_levels();
  const char* wanted = std::getenv("SVMCORE_SIMD");  // NOLINT(concurrency-mt-unsafe): read once
  if (wanted == nullptr || *wanted == '\0') return *levels.back();
  std::string names;
  for (const Level* level : levels) {
    if (std::string(wanted) == level->name) return *level;
    names += std::string(names.empty() ? "" : ", ") + level->name;
  }
  throw std::invalid_argument(std::string("SVMCORE_SIMD is '") + wanted +
                              "', but this processor runs only: " + names);
}

}  // namespace

std::vector<std::string> available_levels() {
  std::vector<std::string> names;
  for (const Level* level : runnable_levels()) names.emplace_back(level->name);
  return names;
}

// A static that is computed on first use would have a lock, which a fork could catch held.
const Level& active_level() {
  static constinit std::atomic<const Level*> level = nullptr;
  if (level.load() == nullptr) level = &choose_level();
  return *level.load();
}

}  // namespace svmcore::simd
