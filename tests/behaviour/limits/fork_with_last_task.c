// A thread can start a child with the last task that RLIMIT_NPROC allows.
#include "tests/behaviour/harness.h"

static void start_child(void) { CHECK_0(system("exit 0")); }

int main(void) {
  if (geteuid() != 0) skip("needs a user that has no other tasks");
  set_limit(RLIMIT_NPROC, 3);
  CHECK_0(setuid(2000000000 + getpid()));
  join(spawn(start_child));
}
