// Threads in two processes share a listener. Those that lose a race for a client stop no one else.
#include "tests/behaviour/harness.h"

enum { kClients = 100 };
static int listener, control[2];

static void acceptor(void) {
  for (;;) {
    const int fd = CHECK_OK(accept(listener, NULL, NULL));
    put(fd, "hi");
    close(fd);
  }
}

static void serve(void) {
  for (int i = 0; i < 4; i++) spawn(acceptor);
}

static void sibling(void) {
  serve();
  for (int i = 0; i < kClients; i++) {
    CHECK_READS(control[1], "ping");
    put(control[1], "pong");
  }
  CHECK_READS(control[1], "bye");
}

int main(void) {
  listener = tcp_listener();
  unix_pair(control);
  const pid_t child = fork_child(sibling);
  serve();
  for (int i = 0; i < kClients; i++) {
    const int fd = tcp_client(listener);
    CHECK_READS(fd, "hi");
    close(fd);
    put(control[0], "ping");
    CHECK_READS(control[0], "pong");
    CHECK(!is_nonblocking(listener));
  }
  put(control[0], "bye");
  CHECK_SUCCEEDS(child);
}
