/* The state is a file, opened afresh for each client. */
#include <fcntl.h>
#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[256];
    int fd = accept(listener, NULL, NULL), file = open("counter", O_RDWR | O_CREAT, 0600), count = 0;
    read(file, &count, sizeof count);
    if (read_line(fd, line, sizeof line)) {
      count++;
      pwrite(file, &count, sizeof count, 0);
      dprintf(fd, "%d\n", count);
    }
    close(file);
    close(fd);
  }
}
