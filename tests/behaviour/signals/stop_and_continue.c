// Stopping and continuing a process, as a shell or a debugger does, disturbs none of its waits.
#include "tests/behaviour/harness.h"

static int ends[2];

static void wait_in(long way) {
  if (way == 0) CHECK_READS(ends[0], "go");
  if (way == 1) CHECK_0(poll(NULL, 0, 60));
  if (way == 2) CHECK_0(usleep(60000));
  if (way == 3) put(ends[0], "x");
}

static void waiter(void) { in_parallel(4, wait_in); }

int main(void) {
  unix_pair(ends);
  const pid_t child = fork_child(waiter);
  CHECK_READS(ends[1], "x");
  for (int i = 0, status; i < 3; i++) {
    settle();
    CHECK_0(kill(child, SIGSTOP));
    CHECK_EQ(waitpid(child, &status, WUNTRACED), child);
    CHECK(WIFSTOPPED(status));
    CHECK_0(kill(child, SIGCONT));
  }
  put(ends[1], "go");
  CHECK_SUCCEEDS(child);
}
