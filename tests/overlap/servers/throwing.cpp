// Echoes one line, or throws an exception that nothing catches.
#include <stdexcept>

#include "tests/servers/iterative/line.h"

// NOLINTNEXTLINE(bugprone-exception-escape): that is the test.
int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[64];
    const int fd = accept(listener, nullptr, nullptr);
    const size_t size = read_line(fd, line, sizeof line);
    if (size != 0 && strcmp(line, "throw\n") == 0) throw std::runtime_error("bad request");
    if (write(fd, line, size) < 0) return 1;
    close(fd);
  }
}
