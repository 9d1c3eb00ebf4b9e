// A signal that is sent while it is ignored is gone, whatever the action is by the time that anybody looks.
#include "tests/behaviour/harness.h"

static atomic_int* turn;

static void sender(void) {
  for (int i = 0; i < 20; i++) {
    while (*turn != 2 * i + 1) sched_yield();
    CHECK_0(kill(getppid(), SIGHUP));
    ++*turn;
  }
}

int main(void) {
  turn = shared_memory(sizeof *turn);
  start_runtime();
  const pid_t child = fork_child(sender);
  for (int i = 0; i < 20; i++) {
    signal(SIGHUP, SIG_IGN);
    for (++*turn; *turn % 2 != 0;) sched_yield();
    signal(SIGHUP, SIG_DFL);
    usleep(200);
  }
  CHECK_SUCCEEDS(child);
}
