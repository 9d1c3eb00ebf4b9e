// PR_SET_PDEATHSIG belongs to the thread that set it, and acts for as long as that thread lives.
#include "tests/behaviour/harness.h"

static int ready[2];

static int death_signal(void) {
  int number = -1;
  CHECK_0(prctl(PR_GET_PDEATHSIG, &number));
  return number;
}

static void expect_none(void) { CHECK_0(death_signal()); }

static void set_and_end(void) {
  CHECK_0(prctl(PR_SET_PDEATHSIG, SIGUSR1));
  CHECK_EQ(death_signal(), SIGUSR1);
  join(spawn(expect_none));
}

static void set_and_stay(void) {
  CHECK_0(prctl(PR_SET_PDEATHSIG, SIGTERM));
  put(ready[1], "x");
  sleep(30);
}

static void orphan_to_be(void) { join(spawn(set_and_stay)); }

static void parent(void) {
  fork_child(orphan_to_be);
  CHECK_READS(ready[0], "x");
}

int main(void) {
  join(spawn(set_and_end));
  on_new_and_main_thread(expect_none);
  CHECK_0(prctl(PR_SET_PDEATHSIG, SIGKILL));
  join(spawn(expect_none));
  CHECK_EQ(death_signal(), SIGKILL);

  CHECK_0(prctl(PR_SET_CHILD_SUBREAPER, 1));
  CHECK_0(pipe(ready));
  CHECK_SUCCEEDS(fork_child(parent));
  int status;
  CHECK_OK(wait(&status));
  CHECK_EQ(WTERMSIG(status), SIGTERM);
}
