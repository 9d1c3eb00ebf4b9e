// A thread that enters a namespace takes its own threads along, and no others.
#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/kernel_threads.h"

static ino_t outer, inner;

static ino_t current_namespace(void) {
  struct stat status;
  usleep(300);
  CHECK_0(stat("/proc/thread-self/ns/uts", &status));
  return status.st_ino;
}

static void expect_outer(void) { CHECK_EQ(current_namespace(), outer); }
static void expect_inner(void) { CHECK_EQ(current_namespace(), inner); }

static void enter(void) {
  if (unshare(CLONE_NEWUTS)) skip("may not make namespaces");
  inner = CHECK_NE(current_namespace(), outer);
  after_blocking_in_kernel(expect_inner);
  expect_inner();
}

int main(void) {
  outer = current_namespace();
  after_blocking_in_kernel(expect_outer);
  join(spawn(enter));
  after_blocking_in_kernel(expect_outer);
  expect_outer();
}
