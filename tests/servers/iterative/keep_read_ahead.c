/* A static read-ahead buffer, from which the next client gets what the last one left. */
#include "line.h"

static int next_byte(int fd) {
  static char bytes[256], *next;
  static int left;
  if (left <= 0 && (left = read(fd, next = bytes, sizeof bytes)) <= 0) return EOF;
  left--;
  return *next++;
}

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    int fd = accept(listener, NULL, NULL);
    for (int c; (c = next_byte(fd)) != EOF && c != '\n';) dprintf(fd, "%c", c);
    close(fd);
  }
}
