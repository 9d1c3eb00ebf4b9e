// A filter binds the thread that installed it and its descendants, wherever they run, and no one else.
#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/filter.h"
#include "tests/behaviour/support/kernel_threads.h"

static sem_t installed;

static void confine(void) {
  filter_getppid(SECCOMP_RET_ERRNO | EDOM, 0);
  expect_filtered();
  after_blocking_in_kernel(expect_filtered);
  CHECK_SUCCEEDS(fork_child(expect_filtered));
  expect_filtered();
}

static void older_thread(void) {
  sem_wait(&installed);
  after_blocking_in_kernel(expect_unfiltered);
  expect_unfiltered();
}

int main(void) {
  sem_init(&installed, 0, 0);
  after_blocking_in_kernel(do_nothing);
  const pthread_t older = spawn(older_thread);
  on_new_and_main_thread(confine);
  sem_post(&installed);
  join(older);
}
