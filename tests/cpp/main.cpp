// Runs the tests at the level that SVMCORE_SIMD names. An argument picks those whose name holds it.

#include <cstdio>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "check.hpp"
#include "simd/dispatch.hpp"

namespace svmcore::tests {
namespace {

constexpr int kSkipped = 77;
constexpr int kFailuresShown = 5;

struct Registry {
  std::vector<std::pair<std::string, void (*)()>> tests;
  std::mutex mutex;
  std::string current_case;
  int failures = 0;  // of the test that is running
};

Registry& registry() {
  static Registry instance;
  return instance;
}

bool passes(void (*body)()) {
  registry().failures = 0;
  describe_case("");
  try {
    body();
  } catch (const std::exception& error) {
    fail("exception", 0, error.what());
  }
  return registry().failures == 0;
}

int run_all(const std::string& wanted) {
  try {
    const simd::Level& level = simd::active_level();
    std::printf("level %s, %d lanes\n", level.name, static_cast<int>(level.float32.lanes));
  } catch (const std::invalid_argument& error) {
    std::puts(error.what());
    return kSkipped;
  }
  int ran = 0;
  int failed = 0;
  for (const auto& [name, body] : registry().tests) {
    if (name.find(wanted) == std::string::npos) continue;
    const bool passed = passes(body);
    std::printf("%s %s\n", passed ? "ok    " : "FAILED", name.c_str());
    std::fflush(stdout);
    ++ran;
    failed += passed ? 0 : 1;
  }
  std::printf("%d of %d tests failed\n", failed, ran);
  return failed == 0 && ran > 0 ? 0 : 1;
}

}  // namespace

bool enrol(const char* name, void (*body)()) noexcept {
  registry().tests.emplace_back(name, body);
  return true;
}

void describe_case(std::string description) {
  const std::scoped_lock lock(registry().mutex);
  registry().current_case = std::move(description);
}

void fail(const char* file, int line, const std::string& what) {
  const std::scoped_lock lock(registry().mutex);
  if (++registry().failures > kFailuresShown) return;
  std::printf("  %s:%d: %s [%s]\n", file, line, what.c_str(), registry().current_case.c_str());
}

void check_near(double found, double expected, double tolerance, const char* file, int line) {
  if (std::abs(found - expected) <= tolerance) return;
  char text[100];
  std::snprintf(text, sizeof text, "%.17g is not within %g of %.17g", found, tolerance, expected);
  fail(file, line, text);
}

}  // namespace svmcore::tests

int main(int count, char** arguments) {
  return svmcore::tests::run_all(count > 1 ? arguments[1] : "");
}
