// A mask is inherited, then private. A signal for one thread stays pending there until it unblocks.
#include "tests/behaviour/harness.h"

static sem_t sent, looked;

static void target(void) {
  CHECK(is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
  mask(SIG_BLOCK, SIGUSR2);
  sem_post(&looked);
  CHECK_0(sem_wait(&sent));
  CHECK(is_pending(SIGUSR1) && !signals_seen);
  mask(SIG_UNBLOCK, SIGUSR1);
  CHECK_EQ(signals_seen, 1);  // Standard signals do not queue.
  CHECK_EQ(signal_thread, pthread_self());
  block_all_signals();
  CHECK(!is_blocked(SIGKILL) && !is_blocked(SIGSTOP));
  CHECK_FAILS(sigprocmask(99, &(sigset_t){0}, NULL), EINVAL);
}

int main(void) {
  sem_init(&sent, 0, 0);
  sem_init(&looked, 0, 0);
  handle(SIGUSR1, record_signal, 0);
  mask(SIG_BLOCK, SIGUSR1);
  const pthread_t thread = spawn(target);
  sem_wait(&looked);
  CHECK(!is_blocked(SIGUSR2));
  for (int i = 0; i < 3; i++) CHECK_0(pthread_kill(thread, SIGUSR1));
  CHECK(!is_pending(SIGUSR1));
  mask(SIG_UNBLOCK, SIGUSR1);
  sem_post(&sent);
  join(thread);
}
