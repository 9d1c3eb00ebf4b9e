// A negative timeout means not to wait at all, although it reads back as no timeout.
#include "tests/behaviour/harness.h"

int main(void) {
  int ends[2];
  start_runtime();
  unix_pair(ends);
  set_timeout(ends[0], SO_RCVTIMEO, -1000);
  CHECK_FAILS(read_byte(ends[0]), EAGAIN);
  set_timeout(ends[0], SO_RCVTIMEO, 0);
  CHECK_READ_WAITS(ends[0], ends[1]);
}
