// A short read may have the end of the stream behind it, with no event to come.
#include "tests/behaviour/harness.h"

static int ends[2];

static void send_and_close(void) {
  CHECK_EQ(send(ends[1], "last", 4, MSG_MORE), 4);  // The data and the FIN share a segment.
  CHECK_0(shutdown(ends[1], SHUT_WR));
}

int main(void) {
  for (int round = 0; round < 4; round++) {
    tcp_pair(ends);
    if (round & 1) CHECK_READ_WAITS(ends[0], ends[1]);
    const pthread_t writer = later(send_and_close);
    if (round & 2) sleep_ms(kShortMs);
    CHECK_READS(ends[0], "last");
    CHECK_READS(ends[0], "");
    CHECK_READS(ends[0], "");
    join(writer);
    CHECK_READ_WAITS(ends[1], ends[0]);
  }
}
