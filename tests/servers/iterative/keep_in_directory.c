/* The count is the number of files in a directory. */
#include <dirent.h>
#include <fcntl.h>
#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[256];
    int fd = accept(listener, NULL, NULL), count = 0;
    DIR* directory = opendir(".");
    while (readdir(directory)) count++;
    closedir(directory);
    if (read_line(fd, line, sizeof line)) dprintf(fd, "%d\n", count);
    snprintf(line, sizeof line, "visit%d", count);
    close(open(line, O_WRONLY | O_APPEND | O_CREAT, 0600));
    close(fd);
  }
}
