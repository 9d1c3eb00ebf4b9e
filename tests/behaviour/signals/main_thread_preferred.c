// Linux gives a process's signal to the main thread when it can. Servers rely on that to leave accept.
#include "tests/behaviour/harness.h"

static void signal_parent(void) {
  sleep_ms(kShortMs);
  CHECK_0(kill(getppid(), SIGTERM));
}

int main(void) {
  handle(SIGTERM, record_signal, 0);
  for (int i = 0; i < 4; i++) spawn(block_forever);
  const pid_t sender = fork_child(signal_parent);
  CHECK_SUCCEEDS(sender);
  AWAIT(signals_seen == 1);
  CHECK_EQ(signal_thread, pthread_self());
}
