// A daemon's data file has descriptor 2 when coshim has something to say.
#include "tests/behaviour/harness.h"

static void lower_priority(void) { CHECK_0(setpriority(PRIO_PROCESS, gettid(), 19)); }

int main(void) {
  // The new file may well get the old one's inode.
  if (getenv("REMOVE")) CHECK_0(unlink(getenv("REMOVE")));
  CHECK_0(close(STDERR_FILENO));
  CHECK_EQ(open("data", O_RDWR | O_CREAT, 0600), STDERR_FILENO);
  join(spawn(lower_priority));
  CHECK_0(lseek(STDERR_FILENO, 0, SEEK_END));
}
