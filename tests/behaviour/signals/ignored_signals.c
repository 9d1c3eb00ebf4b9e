// An ignored signal interrupts nothing, and ignoring a pending one discards it.
#include "tests/behaviour/harness.h"

static void sleeper(void) {
  PESTERED(CHECK_0(nanosleep(&kShort, NULL)));
  const pid_t child = fork_child(settle);  // SIGCHLD is ignored by default.
  CHECK_0(poll(NULL, 0, kShortMs));
  CHECK_SUCCEEDS(child);
}

static void discard(void) {
  handle(SIGUSR2, record_signal, 0);
  mask(SIG_BLOCK, SIGUSR2);
  raise(SIGUSR2);
  signal(SIGUSR2, SIG_IGN);
  CHECK(!is_pending(SIGUSR2));
  raise(SIGUSR2);  // But a blocked one is kept, since the action may change.
  CHECK(is_pending(SIGUSR2));
  handle(SIGUSR2, record_signal, 0);
  mask(SIG_UNBLOCK, SIGUSR2);
  CHECK_EQ(signals_seen, 1);
}

int main(void) {
  signal(SIGUSR1, SIG_IGN);
  on_new_and_main_thread(sleeper);
  join(spawn(discard));
  signal(SIGCHLD, SIG_IGN);
  fork_child(settle);
  CHECK_FAILS(wait(NULL), ECHILD);
}
