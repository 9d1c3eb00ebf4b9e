// Holds a line in a large local array, a large static one, errno and h_errno. A second line has it echoed.
#include <netdb.h>

#include "tests/overlap/servers/common.h"

static char reply[512 << 10];

static __attribute__((noinline)) void serve(int fd) {
  char line[256 << 10], go[8];
  while (read_line(fd, line, sizeof line)) {
    strcpy(reply, line);
    errno = h_errno = line[0];
    if (!read_line(fd, go, sizeof go)) break;
    const bool kept = errno == line[0] && h_errno == line[0] && strcmp(reply, line) == 0;
    put(fd, kept ? reply : "changed\n");
  }
}

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    const int fd = accept(listener, NULL, NULL);
    if (fd < 0) return 1;
    serve(fd);
    close(fd);
  }
}
