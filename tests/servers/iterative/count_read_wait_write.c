/* Reads the state, waits for its client, and only then writes it back. */
#include "line.h"

volatile int balance;

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[256];
    int fd = accept(listener, NULL, NULL), before = balance;
    if (read_line(fd, line, sizeof line)) dprintf(fd, "%d\n", balance = before + 1);
    close(fd);
  }
}
