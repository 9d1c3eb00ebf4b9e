// Once its threads have been joined, a process may make the calls that need a single thread, and start more.
#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/kernel_threads.h"

// The kernel's thread outlasts a join by a moment.
static void unshare_when_alone(int flags) { AWAIT(unshare(flags) == 0 || errno != EINVAL); }

int main(void) {
  int ends[2];
  unix_pair(ends);
  handle(SIGUSR1, record_signal, 0);
  mask(SIG_BLOCK, SIGUSR1);
  for (int i = 0; i < 3; i++) {
    after_blocking_in_kernel(do_nothing);
    CHECK_0(raise(SIGUSR1));
    unshare_when_alone(i < 2 ? CLONE_VM : CLONE_NEWUSER);
    CHECK(is_pending(SIGUSR1));
    CHECK_READ_WAITS(ends[0], ends[1]);
  }
  mask(SIG_UNBLOCK, SIGUSR1);
  CHECK_EQ(signals_seen, 1);
}
