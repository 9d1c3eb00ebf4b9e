/* A process for each connection, and a parent that counts and reaps them. */
#include <sys/wait.h>

#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]), children = 0;
  for (;;) {
    char line[256];
    int fd = accept(listener, NULL, NULL);
    if (fork() == 0) {
      close(listener);
      for (size_t n; (n = read_line(fd, line, sizeof line));) write(fd, line, n);
      exit(0);
    }
    close(fd);
    for (children++; waitpid(-1, NULL, WNOHANG) > 0;) children--;
    printf("%d children\n", children);
  }
}
