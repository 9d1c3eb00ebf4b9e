// Answers a number with a line of that length, through dprintf or fprintf, and ends on the number 0.
// With "mark", a read returns only when 8 bytes have come.
#include <pthread.h>

#include "tests/overlap/servers/common.h"

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  const bool has_mark = has_word(argv, "mark");
  for (;;) {
    char line[64];
    const int fd = accept(listener, NULL, NULL), mark = 8, room = 4096;
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
    if (has_mark) setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &mark, sizeof mark);
    FILE* stream = fdopen(fd, "w");
    const int length = read_line(fd, line, sizeof line) ? atoi(line) : 1;
    if (length == 0) break;
    if (length % 2 == 0) {
      dprintf(fd, "%*d\n", length, length);
    } else {
      fprintf(stream, "%*d\n", length, length);
    }
    fclose(stream);
  }
  close(listener);
  pthread_exit(NULL);  // It walks libc's list of cleanups, and then of streams.
}
