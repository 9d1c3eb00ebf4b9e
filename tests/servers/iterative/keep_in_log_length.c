/* The count is the length of the log, which is read under a name made at run time. */
#include <sys/stat.h>
#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  FILE* log = fopen("visits.log", "a");
  for (;;) {
    char line[256];
    struct stat status;
    int fd = accept(listener, NULL, NULL);
    snprintf(line, sizeof line, "%s.log", "visits");
    stat(line, &status);
    if (read_line(fd, line, sizeof line)) dprintf(fd, "%ld\n", (long)status.st_size + 1);
    fputc('x', log);
    fflush(log);
    close(fd);
  }
}
