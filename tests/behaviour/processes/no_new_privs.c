// no_new_privs holds for the thread that set it and for all that it starts.
#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/kernel_threads.h"

static void expect_set(void) {
  usleep(200);
  CHECK_EQ(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), 1);
}

static void expect_clear(void) { CHECK_0(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)); }
static void expect_set_in_kernel(void) { CHECK_EQ(status_field("/proc/self/status", "NoNewPrivs"), 1); }

static void confine(void) {
  CHECK_0(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  after_blocking_in_kernel(expect_set);
  expect_set();
  CHECK_SUCCEEDS(fork_child(expect_set_in_kernel));
}

int main(void) {
  if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)) skip("already set");
  after_blocking_in_kernel(do_nothing);
  join(spawn(confine));
  after_blocking_in_kernel(expect_clear);
  expect_clear();
}
