// connect reports refusal itself, and EINPROGRESS only on a non-blocking socket.
#include "tests/behaviour/harness.h"

static void test(void) {
  const int deaf = bound_socket(SOCK_STREAM), listener = tcp_listener();
  int fd = socket(AF_INET, SOCK_STREAM, 0);
  CHECK_FAILS(connect_to(fd, deaf), ECONNREFUSED);
  CHECK(!is_nonblocking(fd));
  CHECK_0(connect_to(fd, listener));
  CHECK_FAILS(connect_to(fd, listener), EISCONN);
  CHECK_READ_WAITS(fd, accept(listener, NULL, NULL));

  fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
  CHECK_FAILS(connect_to(fd, deaf), EINPROGRESS);
  CHECK_EQ(poll_one(fd, POLLOUT, -1), 1);
  int error;
  CHECK_0(getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}));
  CHECK_EQ(error, ECONNREFUSED);
}

int main(void) { on_new_and_main_thread(test); }
