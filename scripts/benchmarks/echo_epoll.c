// The rewrite that coshim spares its users: the same echo as a hand-written epoll loop.
#include <sys/epoll.h>

#include "scripts/benchmarks/echo.h"

enum { kBatch = 256 };

static void watch(int poller, int fd) {
  struct epoll_event event = {EPOLLIN, {.fd = fd}};
  epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event);
}

int main(int argc, char** argv) {
  const int listener = listen_on_loopback(argc, argv);
  const int poller = epoll_create1(0);
  watch(poller, listener);
  for (;;) {
    char buffer[BUFFER_BYTES];
    struct epoll_event events[kBatch];
    const int ready = epoll_wait(poller, events, kBatch, -1);
    for (int i = 0; i < ready; ++i) {
      const int fd = events[i].data.fd;
      if (fd == listener) {
        watch(poller, accept(listener, NULL, NULL));
        continue;
      }
      const ssize_t n = recv(fd, buffer, sizeof buffer, 0);
      if (n <= 0 || send(fd, buffer, n, 0) != n) close(fd);
    }
  }
}
