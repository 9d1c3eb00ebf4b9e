// SO_SNDTIMEO gives a short count if anything was sent, and EAGAIN if not.
#include "tests/behaviour/harness.h"

int main(void) {
  int ends[2];
  start_runtime();
  unix_pair(ends);
  set_timeout(ends[0], SO_SNDTIMEO, kShortMs);
  const char* data = pattern(kBig);
  long sent;
  CHECK_LASTS(kShortLessTickMs, sent = write(ends[0], data, kBig));
  CHECK(sent > 0 && sent < kBig);
  CHECK_LASTS(kShortLessTickMs, CHECK_FAILS(write(ends[0], data, kBig), EAGAIN));
  close(ends[0]);
  read_pattern(ends[1], sent);
  CHECK_READS(ends[1], "");
}
