// A listener's timeout applies to accept and passes to accepted sockets. Its O_NONBLOCK does not pass.
#include "tests/behaviour/harness.h"

int main(void) {
  start_runtime();
  const int listener = tcp_listener();
  set_timeout(listener, SO_RCVTIMEO, kShortMs);
  CHECK_LASTS(kShortLessTickMs, CHECK_FAILS(accept(listener, NULL, NULL), EAGAIN));
  CHECK_0(fcntl(listener, F_SETFL, O_NONBLOCK));
  CHECK_FAILS(accept(listener, NULL, NULL), EAGAIN);
  tcp_client(listener);
  CHECK_EQ(poll_one(listener, POLLIN, -1), 1);
  set_timeout(listener, SO_RCVTIMEO, 0);  // Too late for the connection in the queue.
  const int accepted = CHECK_OK(accept(listener, NULL, NULL));
  CHECK(!is_nonblocking(accepted));
  CHECK_LASTS(kShortLessTickMs, CHECK_FAILS(read_byte(accepted), EAGAIN));
}
