// A child's PR_SET_PDEATHSIG stays quiet while the thread that forked lives, and fires when its process ends.
#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/kernel_threads.h"

static int ready[2];
static atomic_int forked;

static void orphan_to_be(void) {
  CHECK_0(prctl(PR_SET_PDEATHSIG, SIGTERM));
  put(ready[1], "x");
  sleep(30);
}

// Forks on a kernel thread that was spare a moment ago, and may be retired as one.
static void fork_and_stay(void) {
  const int fd = open("lock", O_RDONLY);
  CHECK_0(flock(fd, LOCK_SH));
  fork_child(orphan_to_be);
  CHECK_EQ(read_byte(ready[0]), 1);
  ++forked;
  block_forever();
}

static void parent(void) {
  const int holder = creat("lock", 0600);
  CHECK_0(flock(holder, LOCK_EX));
  for (int i = 0; i < 4; i++) spawn_blocked(fork_and_stay);
  CHECK_0(flock(holder, LOCK_UN));
  AWAIT(forked == 4);
  after_blocking_in_kernel(do_nothing);
  sleep_ms(atoi(getenv("IDLE_MS") ?: "100"));
  CHECK_0(waitpid(-1, NULL, WNOHANG));
}

int main(void) {
  CHECK_0(prctl(PR_SET_CHILD_SUBREAPER, 1));
  CHECK_0(pipe(ready));
  CHECK_SUCCEEDS(fork_child(parent));
  for (int i = 0, status; i < 4; i++) {
    CHECK_OK(wait(&status));
    CHECK_EQ(WTERMSIG(status), SIGTERM);
  }
}
