// The shape of a launch, for fibres.hpp or threads.hpp.

namespace host {

constexpr int kThreads = 256;
constexpr int kWarp = 32;
constexpr int kBlock = kThreads / kWarp;  // the group of all threads; the others are the warps

struct Coordinates {
  unsigned x, y;
};

}  // namespace host
