// A socket that has been busy since a fork still obeys a flag or a timeout that the child sets.
#include "tests/behaviour/harness.h"

enum { kRounds = 200 };
static int ends[2], orders[2];

static void answer(void) {
  for (int i = 0; i < kRounds; i++) {
    CHECK_READS(ends[1], "?");
    put(ends[1], "!");
  }
}

static void be_busy(void) {
  const pthread_t thread = spawn(answer);
  for (int i = 0; i < kRounds; i++) {
    put(ends[0], "?");
    CHECK_READS(ends[0], "!");
  }
  join(thread);
}

static void obey(void) {
  CHECK_READS(orders[1], "x");
  CHECK_0(fcntl(ends[0], F_SETFL, O_NONBLOCK));
  put(orders[1], "x");
  CHECK_READS(orders[1], "x");
  set_timeout(ends[0], SO_RCVTIMEO, 2 * kShortMs);
  put(orders[1], "x");
}

static void give_order(void) {
  be_busy();
  put(orders[0], "x");
  CHECK_READS(orders[0], "x");
}

int main(void) {
  tcp_pair(ends);
  unix_pair(orders);
  const pid_t child = fork_child(obey);
  give_order();
  CHECK_FAILS(read_byte(ends[0]), EAGAIN);
  CHECK_0(fcntl(ends[0], F_SETFL, 0));
  give_order();
  CHECK_LASTS(kShortMs + kShortLessTickMs, CHECK_FAILS(read_byte(ends[0]), EAGAIN));
  CHECK_SUCCEEDS(child);
}
