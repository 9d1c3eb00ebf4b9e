// A process that shares a socket can change how this one's reads wait, and sees its flags unchanged.
#include "tests/behaviour/harness.h"

static int ends[2];

static void set_nonblocking(void) {
  CHECK(!is_nonblocking(ends[0]));
  CHECK_0(fcntl(ends[0], F_SETFL, O_NONBLOCK));
}

static void set_blocking(void) { CHECK_0(fcntl(ends[0], F_SETFL, 0)); }
static void set_short_timeout(void) { set_timeout(ends[0], SO_RCVTIMEO, kShortMs); }

int main(void) {
  tcp_pair(ends);
  CHECK_READ_WAITS(ends[0], ends[1]);
  CHECK_SUCCEEDS(fork_child(set_nonblocking));
  CHECK_FAILS(read_byte(ends[0]), EAGAIN);
  CHECK_SUCCEEDS(fork_child(set_blocking));
  CHECK_READ_WAITS(ends[0], ends[1]);
  CHECK_SUCCEEDS(fork_child(set_short_timeout));
  CHECK_LASTS(kShortLessTickMs, CHECK_FAILS(read_byte(ends[0]), EAGAIN));
}
