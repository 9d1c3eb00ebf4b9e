// New descriptors take the lowest free numbers, as if the runtime had none.
#include "tests/behaviour/harness.h"

int main(void) {
  int ends[2];
  CHECK_0(close_range(3, ~0U, 0));
  unix_pair(ends);
  CHECK_READ_WAITS(ends[0], ends[1]);
  for (int expected = 5; expected < 200; expected++) CHECK_EQ(dup(0), expected);
  close(0);
  CHECK_READ_WAITS(ends[1], ends[0]);
  CHECK_0(open("/dev/null", O_RDONLY));
}
