// A thread that may only read, write and exit can do those, whatever the runtime needs meanwhile.
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "tests/behaviour/harness.h"

static int ends[2];

static void relay(void) {
  char byte = 0;
  const bool is_strict = prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0;
  if (read(ends[1], &byte, 1) == 1) (void)!write(ends[1], is_strict ? &byte : "?", 1);
  syscall(SYS_exit, 0);
}

int main(void) {
  char byte = 0;
  unix_pair(ends);
  const pthread_t thread = spawn(relay);
  settle();
  CHECK_EQ(write(ends[0], "x", 1), 1);
  CHECK_EQ(read(ends[0], &byte, 1), 1);
  join(thread);
  if (byte == '?') skip("no strict mode, as under a container's own filter");
  CHECK_EQ(byte, 'x');
}
