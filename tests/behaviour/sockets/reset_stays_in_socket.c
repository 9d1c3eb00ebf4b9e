// A reset that cuts a transfer short is still there for the next call, on whatever descriptor.
#include "tests/behaviour/harness.h"

static int ends[2];
static pthread_t victim;

static void reset_when_blocked(void) {
  await_blocked(victim);
  set_abortive_close(ends[1]);
  close(ends[1]);
  join(victim);
}

static void expect_reset(void) {
  CHECK_EQ(poll_one(ends[0], POLLERR, 0), 1);
  CHECK_FAILS(read_byte(CHECK_OK(dup(ends[0]))), ECONNRESET);
}

static void writer(void) {
  const long sent = write(ends[0], pattern(kBig), kBig);
  CHECK(sent > 0 && sent < kBig);
}

static void reader(void) { CHECK_EQ(recv(ends[0], (char[8]){0}, 8, MSG_WAITALL), 2); }

int main(void) {
  narrow_tcp_pair(ends);
  victim = spawn(writer);
  CHECK_EQ(poll_one(ends[1], POLLIN, kForeverMs), 1);
  reset_when_blocked();
  expect_reset();

  tcp_pair(ends);
  put(ends[1], "ab");
  victim = spawn_blocked(reader);
  reset_when_blocked();
  expect_reset();
}
