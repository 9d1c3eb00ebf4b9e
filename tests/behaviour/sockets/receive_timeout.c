// SO_RCVTIMEO ends a read with EAGAIN, whenever and through whichever duplicate it was set.
#include "tests/behaviour/harness.h"

static void test(void) {
  int ends[2];
  tcp_pair(ends);
  CHECK_READ_WAITS(ends[0], ends[1]);
  const int duplicate = dup(ends[0]);
  set_timeout(duplicate, SO_RCVTIMEO, kShortMs);
  CHECK_LASTS(kShortLessTickMs, CHECK_FAILS(read_byte(ends[0]), EAGAIN));
  CHECK_LASTS(kShortLessTickMs, CHECK_FAILS(recv(duplicate, &(char){0}, 1, 0), EAGAIN));
  set_timeout(ends[0], SO_RCVTIMEO, kForeverMs);
  CHECK_READ_WAITS(duplicate, ends[1]);
  set_timeout(ends[0], SO_RCVTIMEO, 1);
  set_timeout(ends[0], SO_RCVTIMEO, 0);
  CHECK_READ_WAITS(ends[0], ends[1]);
}

int main(void) { on_new_and_main_thread(test); }
