// Echoes one line, until SIGTERM or a client's "quit", and then says goodbye in the way that its word says.
#include "tests/overlap/servers/common.h"

static volatile sig_atomic_t stop;
static FILE* journal;

static void set_flag(int number) { stop = number; }

static __attribute__((noinline)) void note(const char* text, double share) {
  fprintf(journal, "%s %.1f\n", text, share);
}

// Its last call is a jump, to a function that the loop calls too.
static __attribute__((noinline)) void run(int listener, char how) {
  while (!stop) {
    char line[64];
    const int fd = accept(listener, NULL, NULL);
    if (fd < 0) continue;
    if (!read_line(fd, line, sizeof line)) line[0] = '\0';
    put(fd, line);
    close(fd);
    note("served", 1);
    if (strcmp(line, "quit\n") == 0) break;
  }
  if (how == 'w') {
    put(STDOUT_FILENO, "bye 0.5\n");
  } else if (how == 's') {
    if (system("echo bye 0.5") != 0) abort();
  } else {
    note("bye", 0.5);
  }
}

int main(int argc, char** argv) {
  on(SIGTERM, set_flag, SA_RESTART);
  journal = stdout;
  if (!has_word(argv, "buffered")) setlinebuf(stdout);
  run(listen_on(argv[argc - 1]), argv[1][0]);
  return 0;
}
