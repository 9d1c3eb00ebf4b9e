// A worker that its parent replaces, in a loop that the analysis accepts. A client sends a name, which starts
// a line of the log, and then a path, from which it gets two bytes with a pause between them.
#include <fcntl.h>
#include <sys/wait.h>

#include "tests/overlap/servers/common.h"

// A byte at a time, so that the second line stays unread.
static __attribute__((noinline)) int next_line(int fd, char* line, int size) {
  int used = 0;
  for (char byte; used < size - 1 && read(fd, &byte, 1) == 1 && byte != '\n';) line[used++] = byte;
  line[used] = '\0';
  return used;
}

static __attribute__((noinline)) void serve(int fd) {
  char line[64], path[64], byte;
  if (next_line(fd, line, sizeof line) == 0) return;
  if (line[0] == '!') _exit(1);
  fprintf(stderr, "client %s", line);
  const int length = next_line(fd, path, sizeof path);
  fprintf(stderr, " has asked\n");
  const int file = length != 0 ? open(path, O_RDONLY) : -1;
  if (file < 0) return;
  for (int left = 2; left != 0 && read(file, &byte, 1) == 1 && write(fd, &byte, 1) == 1; --left)
    usleep(50000);
  close(file);
}

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  if (has_word(argv, "daemon")) close(1);
  while (has_word(argv, "replaced") && fork() != 0) wait(NULL);
  for (;;) {
    const int fd = accept(listener, NULL, NULL);
    if (fd < 0) continue;
    serve(fd);
    close(fd);
  }
}
