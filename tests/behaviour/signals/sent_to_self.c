// The handler has run by the time raise returns, and by the time kill does if no one else can take it.
#include "tests/behaviour/harness.h"

static void test(void) {
  mask(SIG_UNBLOCK, SIGUSR1);
  for (int way = 0; way < 3; way++) {
    signals_seen = 0;
    if (way == 0) CHECK_0(raise(SIGUSR1));
    if (way == 1) CHECK_0(kill(getpid(), SIGUSR1));
    if (way == 2) CHECK_0(sigqueue(getpid(), SIGUSR1, (union sigval){0}));
    CHECK_EQ(signals_seen, 1);
    CHECK_EQ(signal_thread, pthread_self());
  }
}

int main(void) {
  handle(SIGUSR1, record_signal, 0);
  mask(SIG_BLOCK, SIGUSR1);
  spawn_blocked(block_forever);
  on_new_and_main_thread(test);
}
