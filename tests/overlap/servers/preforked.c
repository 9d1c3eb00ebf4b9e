// Three workers on one listener, each answering every line with its process id.
#include "tests/overlap/servers/common.h"

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  if (fork() != 0) fork();
  for (;;) {
    char line[64];
    const int fd = accept(listener, NULL, NULL);
    if (fd < 0) return 1;
    while (read_line(fd, line, sizeof line)) dprintf(fd, "%d\n", getpid());
    close(fd);
  }
}
