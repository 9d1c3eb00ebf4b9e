// Answers a line with a count from a register, a sum from main's frame and the line before, from a global.
#include "tests/overlap/servers/common.h"

static char previous[64] = "none\n";

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  volatile size_t bytes = 0;
  for (int count = 1;; ++count) {
    char line[64];
    const int fd = accept(listener, NULL, NULL);
    bytes += read_line(fd, line, sizeof line);
    dprintf(fd, "%d %zu %s", count, bytes, previous);
    if (!has_word(argv, "late")) read_line(fd, (char[8]){0}, 8);
    close(fd);
    if (has_word(argv, "late")) usleep(2000);
    strcpy(previous, line);
  }
}
