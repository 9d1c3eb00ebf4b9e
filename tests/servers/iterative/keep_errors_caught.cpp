// The only state is a count of exceptions, which a destructor keeps.
#include <string>

#include "line.h"

static int failures;

struct Attempt {
  bool succeeded = false;
  ~Attempt() { failures += !succeeded; }
};

static int parse(const char* line) {
  Attempt attempt;
  const int number = std::stoi(line);
  attempt.succeeded = true;
  return number;
}

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[256];
    const int fd = accept(listener, nullptr, nullptr);
    try {
      if (read_line(fd, line, sizeof line) != 0) dprintf(fd, "%d\n", 2 * parse(line));
    } catch (...) {
      dprintf(fd, "failure %d\n", failures);
    }
    close(fd);
  }
}
