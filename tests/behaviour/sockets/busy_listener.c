// A listener that has been busy still obeys a flag or a timeout that is set through another descriptor.
#include "tests/behaviour/harness.h"

enum { kClients = 200 };
static int listener;

static void connect_in_turn(void) {
  for (int i = 0; i < kClients; i++) {
    const int fd = tcp_client(listener);
    CHECK_READS(fd, "");
    CHECK_0(close(fd));
  }
}

static void be_busy(void) {
  const pthread_t clients = spawn(connect_in_turn);
  for (int i = 0; i < kClients; i++) CHECK_0(close(CHECK_OK(accept(listener, NULL, NULL))));
  join(clients);
}

int main(void) {
  listener = tcp_listener();
  const int duplicate = CHECK_OK(dup(listener));
  be_busy();
  CHECK_0(fcntl(duplicate, F_SETFL, O_NONBLOCK));
  CHECK_FAILS(accept(listener, NULL, NULL), EAGAIN);
  CHECK_0(fcntl(duplicate, F_SETFL, 0));
  be_busy();
  set_timeout(duplicate, SO_RCVTIMEO, 2 * kShortMs);
  CHECK_LASTS(kShortMs + kShortLessTickMs, CHECK_FAILS(accept(listener, NULL, NULL), EAGAIN));
}
