/* One buffer, allocated before the loop, serves every client. */
#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  char* buf = malloc(256);
  for (;;) {
    int fd = accept(listener, NULL, NULL);
    for (size_t n; (n = read_line(fd, buf, 256));) write(fd, buf, n);
    close(fd);
  }
}
