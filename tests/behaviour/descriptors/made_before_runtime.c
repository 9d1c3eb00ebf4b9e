// Descriptors from before the first thread keep their flags and timeouts.
#include "tests/behaviour/harness.h"

int main(void) {
  int plain[2], nonblocking[2], timed[2];
  unix_pair(plain);
  CHECK_0(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, nonblocking));
  unix_pair(timed);
  set_timeout(timed[0], SO_RCVTIMEO, kShortMs);
  start_runtime();
  CHECK_READ_WAITS(plain[0], plain[1]);
  CHECK_FAILS(read_byte(nonblocking[0]), EAGAIN);
  CHECK_LASTS(kShortLessTickMs, CHECK_FAILS(read_byte(timed[0]), EAGAIN));
  const long sent = write(nonblocking[0], pattern(kBig), kBig);
  CHECK(sent > 0 && sent < kBig);
}
