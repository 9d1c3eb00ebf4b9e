/* The handler and its buffer live in main's frame. */
#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  char buf[256];
  for (;;) {
    int fd = accept(listener, NULL, NULL);
    for (size_t n; (n = read_line(fd, buf, sizeof buf));) write(fd, buf, n);
    close(fd);
  }
}
