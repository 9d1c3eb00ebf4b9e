// A connect that waits on a full backlog ends on SO_SNDTIMEO or a signal, and the attempt goes on.
#include "tests/behaviour/harness.h"

int main(void) {
  start_runtime();
  const int listener = bound_socket(SOCK_STREAM);
  CHECK_0(listen(listener, 0));
  tcp_client(listener);
  CHECK_EQ(poll_one(listener, POLLIN, -1), 1);

  int fd = socket(AF_INET, SOCK_STREAM, 0);
  set_timeout(fd, SO_SNDTIMEO, kShortMs);
  CHECK_LASTS(kShortLessTickMs, CHECK_FAILS(connect_to(fd, listener), EINPROGRESS));
  CHECK_LASTS(kShortLessTickMs, CHECK_FAILS(connect_to(fd, listener), EALREADY));

  fd = socket(AF_INET, SOCK_STREAM, 0);
  handle(SIGUSR1, record_signal, 0);
  PESTERED(CHECK_FAILS(connect_to(fd, listener), EINTR));
  CHECK(!is_nonblocking(fd));
  CHECK_0(fcntl(fd, F_SETFL, O_NONBLOCK));
  CHECK_FAILS(connect_to(fd, listener), EALREADY);
}
