// accept4 sets what it is asked to and no more, and fills in the peer's address.
#include "tests/behaviour/harness.h"

static int listener, client;

static void connector(void) { client = tcp_client(listener); }

int main(void) {
  listener = tcp_listener();
  const int choices[] = {0, SOCK_CLOEXEC, SOCK_NONBLOCK};
  for (int i = 0; i < COUNT(choices); i++) {
    const pthread_t thread = later(connector);
    struct sockaddr_in peer[2];
    socklen_t length = sizeof peer;
    const int fd = CHECK_OK(accept4(listener, (struct sockaddr*)peer, &length, choices[i]));
    join(thread);
    CHECK_EQ(length, sizeof *peer);
    CHECK_EQ(peer->sin_port, address_of(client).sin_port);
    CHECK_EQ(fcntl(fd, F_GETFD), choices[i] == SOCK_CLOEXEC);
    CHECK_EQ(is_nonblocking(fd), choices[i] == SOCK_NONBLOCK);
    if (choices[i] == SOCK_NONBLOCK) CHECK_FAILS(read_byte(fd), EAGAIN);
  }
  CHECK(!is_nonblocking(listener));
  CHECK_FAILS(accept4(listener, NULL, NULL, -1), EINVAL);
  CHECK_FAILS(accept(client, NULL, NULL), EINVAL);
  CHECK_FAILS(accept(bound_socket(SOCK_DGRAM), NULL, NULL), EOPNOTSUPP);
}
