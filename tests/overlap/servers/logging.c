// Logs a long line for each client, in one write that a pipe cannot take at once.
#include "tests/overlap/servers/common.h"

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[64], entry[100000];
    const int fd = accept(listener, NULL, NULL);
    if (read_line(fd, line, sizeof line)) {
      memset(entry, line[0], sizeof entry);
      entry[sizeof entry - 1] = '\n';
      if (write(STDOUT_FILENO, entry, sizeof entry) > 0) put(fd, line);
    }
    close(fd);
  }
}
