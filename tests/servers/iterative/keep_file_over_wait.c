// Natively one client at most is told that a file is missing after it has been made.
#include "line.h"

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[256];
    const int fd = accept(listener, NULL, NULL);
    const int is_closed = access("closed", F_OK) == 0;
    if (read_line(fd, line, sizeof line)) dprintf(fd, "%s\n", is_closed ? "closed" : "open");
    close(fd);
  }
}
