// A blocking read waits for SO_RCVLOWAT bytes, or for as many as it asked for if that is fewer.
#include "tests/behaviour/harness.h"

int main(void) {
  int ends[2];
  tcp_pair(ends);
  put(ends[1], "abc");
  CHECK_EQ(poll_one(ends[0], POLLIN, -1), 1);
  set_option(ends[0], SO_RCVLOWAT, 4);
  CHECK_0(poll_one(ends[0], POLLIN, 5));
  CHECK_EQ(read_byte(ends[0]), 1);
  set_timeout(ends[0], SO_RCVTIMEO, kShortMs);
  CHECK_LASTS(kShortLessTickMs, CHECK_READS(ends[0], "bc"));

  unix_pair(ends);
  set_option(ends[0], SO_RCVLOWAT, 4);
  put(ends[1], "abc");
  put_later(ends[1]);
  CHECK_READS(ends[0], "abcx");
}
