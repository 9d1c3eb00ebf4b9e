// Shutting a socket down is the usual way to release threads that read, write or accept on it.
#include "tests/behaviour/harness.h"

static int ends[2], listener;

static void reader(void) { CHECK_READS(ends[0], ""); }
static void writer(void) { CHECK_FAILS(send(ends[0], "x", 1, MSG_NOSIGNAL), EPIPE); }
static void acceptor(void) { CHECK_FAILS(accept(listener, NULL, NULL), EINVAL); }

static void release(Action waiter, int fd, int how) {
  const pthread_t first = spawn(waiter), second = spawn_blocked(waiter);
  CHECK_0(shutdown(fd, how));
  join(first);
  join(second);
}

int main(void) {
  tcp_pair(ends);
  release(reader, ends[0], SHUT_RD);
  unix_pair(ends);
  fill_socket(ends[0]);
  release(writer, ends[0], SHUT_RDWR);
  listener = tcp_listener();
  release(acceptor, listener, SHUT_RDWR);
}
