#pragma once

// All the test framework there is: TEST(name) { CHECK(condition); }

#include <cmath>
#include <string>

namespace svmcore::tests {

bool enrol(const char* name, void (*body)()) noexcept;

// Records a failure and lets the test go on. Safe on any thread.
void fail(const char* file, int line, const std::string& what);

void check_near(double found, double expected, double tolerance, const char* file, int line);

// Names the case that a loop has reached, for the messages of failures.
void describe_case(std::string description);

template <class Exception, class Action>
bool throws(Action action) {
  try {
    action();
  } catch (const Exception&) {
    return true;
  }
  return false;
}

}  // namespace svmcore::tests

#define TEST(name)                                                   \
  void name();                                                       \
  const bool name##_enrolled = ::svmcore::tests::enrol(#name, name); \
  void name()

#define CHECK(...) \
  ((__VA_ARGS__) ? void() : ::svmcore::tests::fail(__FILE__, __LINE__, #__VA_ARGS__))

#define CHECK_NEAR(found, expected, tolerance) \
  ::svmcore::tests::check_near(found, expected, tolerance, __FILE__, __LINE__)
