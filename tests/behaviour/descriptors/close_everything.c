// A daemon closes or overwrites every descriptor that it does not know, while a thread waits.
#include "tests/behaviour/harness.h"

enum { kLimit = 1024 };
static int kept[2];

static void reader(void) { CHECK_READS(kept[0], "alive"); }

int main(void) {
  set_limit(RLIMIT_NOFILE, kLimit);
  CHECK_0(close_range(3, ~0U, 0));
  unix_pair(kept);
  const int first = kept[1] + 1;
  for (int way = 0; way < 5; way++) {
    const pthread_t thread = spawn_blocked(reader);
    if (way == 0) CHECK_0(close_range(first, ~0U, 0));
    if (way == 1) closefrom(first);
    for (int fd = first; fd < kLimit; fd++) {
      if (way == 2) CHECK_FAILS(close(fd), EBADF);
      if (way == 3) CHECK_FAILS(fcntl(fd, F_GETFD), EBADF);
      if (way == 4) CHECK_EQ(dup2(0, fd), fd);
      if (way == 4) CHECK_0(close(fd));
    }
    put(kept[1], "alive");
    join(thread);
    int fresh[2];
    unix_pair(fresh);
    CHECK_READ_WAITS(fresh[0], fresh[1]);
    CHECK_0(close_range(fresh[0], fresh[1], 0));
  }
}
