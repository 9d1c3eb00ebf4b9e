/* The count of visitors lives in errno, which no call here changes when it succeeds. */
#include <errno.h>

#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  errno = 0;
  for (;;) {
    char line[256];
    int fd = accept(listener, NULL, NULL);
    if (read_line(fd, line, sizeof line)) {
      int count = errno + 1;
      dprintf(fd, "%d\n", count);
      errno = count;
    }
    close(fd);
  }
}
