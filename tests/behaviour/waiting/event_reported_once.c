// Some files under /proc report a change to one poll only, and that must be the program's.
#include "tests/behaviour/harness.h"

static int fd;

static void waiter(void) { CHECK_EQ(poll_one(fd, POLLPRI, 15000), 1); }

int main(void) {
  if (unshare(CLONE_NEWUSER | CLONE_NEWUTS)) skip("needs a UTS namespace of its own");
  fd = CHECK_OK(open("/proc/sys/kernel/hostname", O_RDONLY));
  const pthread_t thread = spawn_blocked(waiter);
  if (sethostname("renamed", 7)) skip("may not name its own UTS namespace");
  join(thread);
  CHECK_0(poll_one(fd, POLLPRI, 0));
}
