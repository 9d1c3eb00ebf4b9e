// Echoes one line through stdio. After "quit" it closes the listener, and lives on.
// A signal handler exits, on a signal that "raise" makes the handler send to its own process.
#include "tests/overlap/servers/common.h"

static void exit_now(int number) { exit(number); }

int main(int argc, char** argv) {
  on(SIGTERM, exit_now, 0);
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[64] = "";
    FILE* stream = fdopen(accept(listener, NULL, NULL), "w");
    if (!stream) exit(1);
    if (read_line(fileno(stream), line, sizeof line)) fputs(line, stream);
    if (strcmp(line, "raise\n") == 0) raise(SIGTERM);
    if (strcmp(line, "quit\n") == 0) {
      close(listener);
      fclose(stream);
      for (;;) pause();
    }
    fclose(stream);
  }
}
