// With TCP_FASTOPEN_CONNECT, a blocking write waits for the handshake and reports its failure.
#include <netinet/tcp.h>

#include "tests/behaviour/harness.h"

static int fast_socket(void) {
  const int fd = CHECK_OK(socket(AF_INET, SOCK_STREAM, 0));
  if (setsockopt(fd, IPPROTO_TCP, TCP_FASTOPEN_CONNECT, &(int){1}, sizeof(int)) ||
      setsockopt(fd, IPPROTO_TCP, TCP_FASTOPEN_NO_COOKIE, &(int){1}, sizeof(int)))
    skip("no TCP Fast Open");
  return fd;
}

int main(void) {
  const int deaf = bound_socket(SOCK_STREAM), early = fast_socket();
  start_runtime();
  const int clients[] = {early, fast_socket()};
  for (int i = 0; i < COUNT(clients); i++) {
    if (connect_to(clients[i], deaf)) skip("connect is not put off");
    CHECK_FAILS(write(clients[i], "x", 1), ECONNREFUSED);
  }
}
