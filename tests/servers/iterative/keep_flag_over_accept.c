// Natively one client at most is told what the flag was before the signal.
#include "line.h"

static volatile sig_atomic_t is_closed;

static void close_shop(int number) { is_closed = number; }

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  signal(SIGHUP, close_shop);
  for (;;) {
    char line[256];
    const int was_closed = is_closed;
    const int fd = accept(listener, NULL, NULL);
    if (read_line(fd, line, sizeof line)) dprintf(fd, "%s\n", was_closed ? "closed" : "open");
    close(fd);
  }
}
