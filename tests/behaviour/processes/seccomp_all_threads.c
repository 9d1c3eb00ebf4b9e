// SECCOMP_FILTER_FLAG_TSYNC binds every kernel thread, present and future.
#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/filter.h"
#include "tests/behaviour/support/kernel_threads.h"

static void confine(void) { filter_getppid(SECCOMP_RET_ERRNO | EDOM, SECCOMP_FILTER_FLAG_TSYNC); }

int main(void) {
  after_blocking_in_kernel(expect_unfiltered);
  spawn(block_forever);
  join(spawn(confine));
  CHECK(every_kernel_thread_has("Seccomp", SECCOMP_MODE_FILTER));
  expect_filtered();
  after_blocking_in_kernel(expect_filtered);
}
