/* The set that FD_ZERO clears lies in main's frame, just after the timeout. */
#include <sys/select.h>
#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  char bytes[256];
  fd_set readable;
  for (;;) {
    int fd = accept(listener, NULL, NULL);
    for (;;) {
      struct timeval patience = {60, 0};
      FD_ZERO(&readable);
      FD_SET(fd, &readable);
      if (select(fd + 1, &readable, NULL, NULL, &patience) <= 0) break;
      ssize_t n = read(fd, bytes, sizeof bytes);
      if (n <= 0) break;
      write(fd, bytes, n);
    }
    close(fd);
  }
}
