// With few descriptors, opens a file for each client and then waits for a child that echoes a line.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "tests/overlap/servers/common.h"

int main(int argc, char** argv) {
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 100});
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[64];
    const int fd = accept(listener, NULL, NULL);
    read_line(fd, line, sizeof line);
    const int file = open("/dev/null", O_RDONLY);
    put(fd, file >= 0 ? "opened\n" : "failed\n");
    if (file >= 0) close(file);
    const pid_t child = fork();
    if (child == 0) {
      if (read_line(fd, line, sizeof line)) put(fd, line);
      _exit(0);
    }
    waitpid(child, NULL, 0);
    close(fd);
  }
}
