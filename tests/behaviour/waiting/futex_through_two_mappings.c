// A shared futex is named by its page, whichever address reaches it.
#include "tests/behaviour/harness.h"

static int* views[2];

static void waiter(void) { CHECK_0(futex(views[0], FUTEX_WAIT, 0, NULL)); }

int main(void) {
  start_runtime();
  const int file = CHECK_OK(memfd_create("page", 0));
  CHECK_0(ftruncate(file, 4096));
  // The first view replaces private memory that has been waited on.
  views[0] = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK_FAILS(futex(views[0], FUTEX_WAIT, 0, &(struct timespec){0, 1000}), ETIMEDOUT);
  for (int i = 0; i < 2; i++)
    views[i] = mmap(views[i], 4096, PROT_READ | PROT_WRITE, MAP_SHARED | (i ? 0 : MAP_FIXED), file, 0);
  const pthread_t thread = spawn_blocked(waiter);
  AWAIT(futex(views[1], FUTEX_WAKE, 1, NULL) == 1);
  join(thread);
}
