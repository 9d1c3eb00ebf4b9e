/* All handlers talk to one back end, opened before the loop. Its replies must not cross. */
#include "line.h"

int main(int argc, char** argv) {
  char line[256];
  int backend[2];
  socketpair(AF_UNIX, SOCK_SEQPACKET, 0, backend);
  if (fork() == 0) {
    close(backend[0]);
    for (size_t n; (n = read_line(backend[1], line, sizeof line));) write(backend[1], line, n);
    return 0;
  }
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    int fd = accept(listener, NULL, NULL);
    for (size_t n; (n = read_line(fd, line, sizeof line));) {
      write(backend[0], line, n);
      usleep(line[0] % 8 * 1000);
      write(fd, line, read_line(backend[0], line, sizeof line));
    }
    close(fd);
  }
}
