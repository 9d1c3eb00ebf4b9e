/* Half a line waits in a static buffer while other clients talk. */
#include "line.h"

static char buf[256];

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    int fd = accept(listener, NULL, NULL);
    for (size_t n; (n = read_line(fd, buf, sizeof buf));) write(fd, buf, n);
    close(fd);
  }
}
