// Past RLIMIT_SIGPENDING, queueing a real-time signal for a thread fails with EAGAIN.
#include "tests/behaviour/harness.h"

int main(void) {
  block_all_signals();
  const pthread_t thread = spawn_blocked(block_forever);
  set_limit(RLIMIT_SIGPENDING, 50);
  int error, queued = 0;
  while (!(error = pthread_sigqueue(thread, SIGRTMIN, (union sigval){0}))) CHECK_LE(++queued, 50);
  CHECK_EQ(error, EAGAIN);
}
