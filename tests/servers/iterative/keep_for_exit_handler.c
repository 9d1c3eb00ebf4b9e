/* The loop only writes the last line. What reads it runs at exit. */
#include "line.h"

static char last[256];

static void show_last(void) { fputs(last, stdout); }

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  atexit(show_last);
  for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd)) read_line(fd, last, sizeof last);
}
