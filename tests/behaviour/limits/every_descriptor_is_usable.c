// The program can open as many descriptors as its limit says.
#include "tests/behaviour/harness.h"

enum { kLimit = 64 };

int main(void) {
  int ends[2];
  closefrom(3);
  set_limit(RLIMIT_NOFILE, kLimit);
  unix_pair(ends);
  CHECK_READ_WAITS(ends[0], ends[1]);
  for (int expected = 5; expected < kLimit; expected++) CHECK_EQ(open("/dev/null", O_RDONLY), expected);
  CHECK_FAILS(open("/dev/null", O_RDONLY), EMFILE);
  CHECK_READ_WAITS(ends[0], ends[1]);
  closefrom(5);
}
