// Until SIGTERM, takes an order, acknowledges it or logs it, and confirms it after a second line.
#include "tests/overlap/servers/common.h"

static volatile sig_atomic_t stop;

static void set_flag(int number) { stop = number; }

static __attribute__((noinline)) void serve(int fd) {
  char line[64];
  if (!read_line(fd, line, sizeof line)) return;
  line[0] == 'l' ? (void)printf("order %s", line) : put(fd, "taken\n");
  if (read_line(fd, line, sizeof line)) put(fd, "confirmed\n");
}

int main(int argc, char** argv) {
  on(SIGTERM, set_flag, has_word(argv, "restart") ? SA_RESTART : 0);
  const int listener = listen_on(argv[argc - 1]);
  while (!stop) {
    const int fd = accept(listener, NULL, NULL);
    if (fd < 0) continue;
    serve(fd);
    close(fd);
  }
  return 0;
}
