// A program with fibres of its own waits on their stacks, and swapcontext switches its signal mask.
#include <ucontext.h>

#include "tests/behaviour/harness.h"

static __thread ucontext_t home, fibre;

static void run_fibre(void) {
  int ends[2];
  unix_pair(ends);
  mask(SIG_BLOCK, SIGUSR1);
  for (;;) {
    CHECK_READ_WAITS(ends[0], ends[1]);
    CHECK(is_blocked(SIGUSR1));
    CHECK_0(swapcontext(&fibre, &home));
  }
}

static void test(long index) {
  CHECK_0(getcontext(&fibre));
  fibre.uc_stack = (stack_t){malloc(64 << 10), 0, 64 << 10};
  makecontext(&fibre, run_fibre, 0);
  for (volatile int i = 0; i <= index; i++) {
    CHECK_0(swapcontext(&home, &fibre));
    CHECK(!is_blocked(SIGUSR1));
  }
}

int main(void) { in_parallel(3, test); }
