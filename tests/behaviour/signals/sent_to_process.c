// A signal for the process goes to a thread that accepts it, or waits until there is one.
#include "tests/behaviour/harness.h"

static void signal_parent(void) { CHECK_0(kill(getppid(), SIGUSR1)); }

static void take_pending(void) {
  CHECK(is_pending(SIGUSR1));
  mask(SIG_UNBLOCK, SIGUSR1);
  CHECK_EQ(signals_seen, 1);
  CHECK_EQ(signal_thread, pthread_self());
}

static void listen_for_it(void) {
  mask(SIG_UNBLOCK, SIGUSR1);
  block_forever();
}

int main(void) {
  handle(SIGUSR1, record_signal, 0);
  mask(SIG_BLOCK, SIGUSR1);
  for (int i = 0; i < 4; i++) spawn(block_forever);
  CHECK_SUCCEEDS(fork_child(signal_parent));
  settle();
  CHECK(!signals_seen && is_pending(SIGUSR1));
  join(spawn(take_pending));

  const pthread_t listener = spawn_blocked(listen_for_it);
  const pid_t sender = fork_child(signal_parent);
  AWAIT(signals_seen == 2);
  CHECK_EQ(signal_thread, listener);
  CHECK(signal_info.si_pid == sender && signal_info.si_code == SI_USER);
  CHECK_SUCCEEDS(sender);
}
