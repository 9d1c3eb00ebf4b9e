// Real-time signals from another process keep their order while their taker blocks and unblocks them.
#include "tests/behaviour/harness.h"

enum { kCount = 1000 };
static volatile int next;

HANDLER(check_order) { CHECK_EQ(info->si_value.sival_int, next++); }

static void send_all(void) {
  for (int i = 0; i < kCount; i++) {
    CHECK_0(sigqueue(getppid(), SIGRTMIN, (union sigval){i}));
    if (i % 4 == 0) usleep(100);
  }
}

int main(void) {
  handle(SIGRTMIN, check_order, 0);
  block_all_signals();
  start_runtime();
  const pid_t child = fork_child(send_all);
  while (next < kCount) {
    mask(SIG_UNBLOCK, SIGRTMIN);
    getppid();
    mask(SIG_BLOCK, SIGRTMIN);
  }
  CHECK_SUCCEEDS(child);
}
