// The threads of a block take turns on one thread of the host, each running until its next barrier.
// That is quick, and finds a barrier that only some of them reach.

#include <setjmp.h>
#include <ucontext.h>

namespace host {

static Coordinates threadIdx, blockIdx, gridDim;

struct Fibre {
  jmp_buf place;
  char stack[(1 << 16) + 64];
};
static Fibre fibres[kThreads];
static jmp_buf scheduler;
static void (*kernel)();
static int ready[kThreads], ready_count;
static int waiting[kBlock + 1][kThreads], waiting_count[kBlock + 1];
static bool made, stuck;

[[gnu::noinline]] static void pass_on() {
  if (ready_count == 0) _longjmp(scheduler, 1);
  threadIdx.x = ready[--ready_count];
  _longjmp(fibres[threadIdx.x].place, 1);
}

[[gnu::noinline]] static void pause() {
  if (_setjmp(fibres[threadIdx.x].place) == 0) pass_on();
}

static void wait_for(int group, unsigned /*turn*/) {
  if (waiting_count[group] + 1 < (group == kBlock ? kThreads : kWarp)) {
    waiting[group][waiting_count[group]++] = threadIdx.x;
    pause();
    return;
  }
  // They go on in the reverse order of their coming, so neither end always runs first.
  for (int k = 0; k < waiting_count[group]; ++k) ready[ready_count++] = waiting[group][k];
  waiting_count[group] = 0;
}

static void serve() {
  for (;;) {
    pause();
    kernel();
  }
}

[[gnu::noinline]] static void make_fibre(int thread) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {};
  context.uc_stack.ss_sp = fibres[thread].stack;
  context.uc_stack.ss_size = sizeof(fibres[thread].stack);
  makecontext(&context, serve, 0);
  threadIdx.x = thread;
  if (_setjmp(scheduler) == 0) setcontext(&context);
}

[[gnu::noinline]] static void run_block() {
  for (ready_count = 0; ready_count < kThreads; ++ready_count) ready[ready_count] = ready_count;
  if (_setjmp(scheduler) == 0) pass_on();
  for (int& count : waiting_count) stuck |= count != 0, count = 0;
}

// Runs the blocks `first`, `first + step` and so on.
static void start(Coordinates grid, unsigned first, unsigned step, void (*body)()) {
  for (int thread = 0; (!made || stuck) && thread < kThreads; ++thread) make_fibre(thread);
  made = true;
  stuck = false;
  kernel = body;
  gridDim = grid;
  for (unsigned block = first; block < grid.x * grid.y && !stuck; block += step) {
    blockIdx = {block % grid.x, block / grid.x};
    run_block();
  }
}

static bool finish() { return stuck; }

}  // namespace host
