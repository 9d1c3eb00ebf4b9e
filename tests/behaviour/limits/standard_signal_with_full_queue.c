// A standard signal needs no room in the queue, whether its thread computes or is blocked in the kernel.
#include <sys/file.h>

#include "tests/behaviour/harness.h"

static void compute(void) {
  while (!signals_seen) {
  }
}

static void await_lock(void) { PESTERED(CHECK_FAILS(flock(open("lock", O_RDONLY), LOCK_EX), EINTR)); }

int main(void) {
  set_limit(RLIMIT_SIGPENDING, 0);
  handle(SIGUSR1, record_signal, 0);
  const pthread_t thread = spawn(compute);
  settle();
  CHECK_0(pthread_kill(thread, SIGUSR1));
  join(thread);
  CHECK_0(flock(open("lock", O_RDONLY | O_CREAT, 0600), LOCK_EX));
  join(spawn(await_lock));
}
