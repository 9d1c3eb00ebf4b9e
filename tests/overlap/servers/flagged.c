// Echoes lines until SIGTERM sets its flag, in a way that the analysis accepts.
#include "tests/overlap/servers/common.h"

static volatile sig_atomic_t stop;

static void set_flag(int number) { stop = number; }

int main(int argc, char** argv) {
  on(SIGTERM, set_flag, SA_RESTART);
  const int listener = listen_on(argv[argc - 1]);
  while (!stop) {
    const int fd = accept(listener, NULL, NULL);
    if (fd < 0) return 1;
    echo_lines(fd);
    close(fd);
  }
  return 0;
}
