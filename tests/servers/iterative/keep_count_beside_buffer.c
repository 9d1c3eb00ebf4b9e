/* A static buffer, which is scratch, next to a counter, which is not. */
#include "line.h"

static char line[256];
static int lines;

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    int fd = accept(listener, NULL, NULL);
    while (read_line(fd, line, sizeof line)) dprintf(fd, "%d %s", ++lines, line);
    close(fd);
  }
}
