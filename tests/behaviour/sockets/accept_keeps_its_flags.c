// An accept that is blocked stays so when its busy listener is made non-blocking.
#include "tests/behaviour/harness.h"

static int listener;
static atomic_int accepted;

static void serve(void) {
  for (;; ++accepted) CHECK_0(close(CHECK_OK(accept(listener, NULL, NULL))));
}

static void one_client(void) {
  const int before = accepted;
  const int fd = tcp_client(listener);
  while (accepted == before) usleep(20);
  CHECK_0(close(fd));
}

int main(void) {
  listener = tcp_listener();
  spawn(serve);
  for (int round = 0; round < 10; round++) {
    for (int i = 0; i < 20 + round; i++) one_client();
    sleep_ms(2);
    CHECK_0(fcntl(listener, F_SETFL, O_NONBLOCK));
    sleep_ms(kShortMs);
    CHECK_0(fcntl(listener, F_SETFL, 0));
  }
}
