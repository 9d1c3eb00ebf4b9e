// A reset wakes a reader with an error, and a writer with the count of what it had sent.
#include "tests/behaviour/harness.h"

static int ends[2];

static void reset(void) {
  set_abortive_close(ends[1]);
  close(ends[1]);
}

static void reset_after_first_byte(void) {
  CHECK_EQ(read_byte(ends[1]), 1);
  reset();
}

int main(void) {
  tcp_pair(ends);
  pthread_t peer = later(reset);
  CHECK_FAILS(read_byte(ends[0]), ECONNRESET);
  CHECK_READS(ends[0], "");
  CHECK_FAILS(send(ends[0], "x", 1, MSG_NOSIGNAL), EPIPE);
  join(peer);

  // A write that made progress raises no SIGPIPE.
  narrow_tcp_pair(ends);
  peer = later(reset_after_first_byte);
  const long sent = write(ends[0], pattern(kBig), kBig);
  CHECK(sent > 0 && sent < kBig);
  join(peer);
  CHECK_EQ(send(ends[0], "x", 1, MSG_NOSIGNAL), -1);
  CHECK(errno == EPIPE || errno == ECONNRESET);
}
