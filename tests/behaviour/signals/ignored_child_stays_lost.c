// A SIGCHLD that was ignored when the child ended is not there when the parent blocks it after its wait.
#include "tests/behaviour/harness.h"

int main(void) {
  const sigset_t child = only(SIGCHLD);
  start_runtime();
  for (int i = 0; i < 200; i++) {
    CHECK_SUCCEEDS(fork_child(do_nothing));
    CHECK_0(pthread_sigmask(SIG_BLOCK, &child, NULL));
    CHECK_FAILS(sigtimedwait(&child, NULL, &(struct timespec){0, 0}), EAGAIN);
    CHECK_0(pthread_sigmask(SIG_UNBLOCK, &child, NULL));
  }
}
