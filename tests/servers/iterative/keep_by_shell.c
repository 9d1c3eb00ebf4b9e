/* A shell writes the counter's file, with a command made at run time. */
#include <sys/wait.h>
#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[256];
    int fd = accept(listener, NULL, NULL), count = 0;
    FILE* file = fopen("counter", "r");
    if (file) {
      fscanf(file, "%d", &count);
      fclose(file);
    }
    read_line(fd, line, sizeof line);
    snprintf(line, sizeof line, "echo %d >counter", count + 1);
    if (fork() == 0) _exit(execl("/bin/sh", "sh", "-c", line, NULL));
    wait(NULL);
    close(fd);
  }
}
