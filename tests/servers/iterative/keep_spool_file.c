/* Each client's lines pass through a temporary file of its own. */
#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[256], name[] = "spoolXXXXXX";
    int fd = accept(listener, NULL, NULL), spool = mkstemp(name);
    unlink(name);
    for (size_t n; (n = read_line(fd, line, sizeof line));) {
      pwrite(spool, line, n, 0);
      write(fd, line, pread(spool, line, n, 0));
    }
    close(spool);
    close(fd);
  }
}
