/* A global counter. */
#include "line.h"

int visitors;

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[256];
    int fd = accept(listener, NULL, NULL);
    visitors++;
    if (read_line(fd, line, sizeof line)) dprintf(fd, "%d\n", visitors);
    close(fd);
  }
}
