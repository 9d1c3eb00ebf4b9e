// The loop only writes the last line. What reads it is a catch block in the loop's caller.
#include <stdexcept>

#include "line.h"

static char last[256];

[[gnu::noinline]] static void run(int listener) {
  for (;;) {
    const int fd = accept(listener, nullptr, nullptr);
    if (fd < 0) throw std::runtime_error("accept");
    read_line(fd, last, sizeof last);
    close(fd);
  }
}

int main(int argc, char** argv) {
  try {
    run(listen_on(argv[argc - 1]));
  } catch (const std::exception&) {
    fputs(last, stdout);
    return 1;
  }
}
