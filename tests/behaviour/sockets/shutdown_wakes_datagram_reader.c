// Shutting a datagram socket down ends a blocked read, even when the call itself reports ENOTCONN.
#include "tests/behaviour/harness.h"

static int fd;

static void reader(void) { CHECK_0(recv(fd, &(char){0}, 1, 0)); }

int main(void) {
  fd = bound_socket(SOCK_DGRAM);
  const pthread_t thread = spawn_blocked(reader);
  CHECK_FAILS(shutdown(fd, SHUT_RDWR), ENOTCONN);
  join(thread);
  reader();
  CHECK_FAILS(recv(fd, &(char){0}, 1, MSG_DONTWAIT), EAGAIN);
}
