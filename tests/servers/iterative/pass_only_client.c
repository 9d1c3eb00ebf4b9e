/* Serves one client and ends. */
#include "line.h"

int main(int argc, char** argv) {
  char line[256];
  int fd = accept(listen_on(argv[argc - 1]), NULL, NULL);
  for (size_t n; (n = read_line(fd, line, sizeof line));) write(fd, line, n);
}
