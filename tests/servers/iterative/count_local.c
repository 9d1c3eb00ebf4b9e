/* A counter in main: a register when optimised, a stack slot when not. */
#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]), requests = 0;
  for (;;) {
    char line[256];
    int fd = accept(listener, NULL, NULL);
    if (read_line(fd, line, sizeof line)) dprintf(fd, "%d\n", ++requests);
    close(fd);
  }
}
