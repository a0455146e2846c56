// Each thread of a block is a thread of the host, and a barrier is a real one. That is slow, and
// lets ThreadSanitizer find every access that no barrier orders.

#include <pthread.h>

namespace host {

static thread_local Coordinates threadIdx, blockIdx;
static Coordinates gridDim;

// Two take turns. With one, the sanitizer would order a thread that wakes late behind those that
// have already come to the next barrier.
static pthread_barrier_t barriers[kBlock + 1][2];
static pthread_barrier_t begun, between, ended;
static void (*kernel)();
static unsigned first_block, block_step;

static void wait_for(int group, unsigned turn) { pthread_barrier_wait(&barriers[group][turn % 2]); }

static void* serve(void* thread) {
  threadIdx.x = reinterpret_cast<size_t>(thread);
  for (;;) {
    pthread_barrier_wait(&begun);
    for (unsigned block = first_block; block < gridDim.x * gridDim.y; block += block_step) {
      if (block != first_block) pthread_barrier_wait(&between);
      blockIdx = {block % gridDim.x, block / gridDim.x};
      kernel();
    }
    pthread_barrier_wait(&ended);
  }
}

static void make_threads() {
  for (int group = 0; group <= kBlock; ++group) {
    for (pthread_barrier_t& barrier : barriers[group]) {
      pthread_barrier_init(&barrier, nullptr, group == kBlock ? kThreads : kWarp);
    }
  }
  pthread_barrier_init(&begun, nullptr, kThreads + 1);
  pthread_barrier_init(&between, nullptr, kThreads);
  pthread_barrier_init(&ended, nullptr, kThreads + 1);
  for (size_t thread = 0; thread < kThreads; ++thread) {
    pthread_t handle;
    if (pthread_create(&handle, nullptr, serve, reinterpret_cast<void*>(thread)) != 0)
      __builtin_trap();
  }
}

// Starts the blocks `first`, `first + step` and so on.
static void start(Coordinates grid, unsigned first, unsigned step, void (*body)()) {
  if (!kernel) make_threads();
  kernel = body;
  gridDim = grid;
  first_block = first;
  block_step = step;
  pthread_barrier_wait(&begun);
}

static bool finish() {
  pthread_barrier_wait(&ended);
  return false;
}

}  // namespace host
