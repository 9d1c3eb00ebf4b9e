// Echoes lines. After "stale" it closes a duplicate of its client, waits for a line, and misuses that number.
#include <fcntl.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "tests/overlap/servers/common.h"

#define SHOW(call) dprintf(fd, "%s ", (call) < 0 ? strerrorname_np(errno) : #call)

static void misuse(int fd) {
  char line[64];
  const int old = dup(fd);
  FILE* stream = fdopen(old, "w");
  close(old);
  if (dup2(fd, old) != old || close(old) != 0) put(fd, "the number is not free\n");
  if (!read_line(fd, line, sizeof line)) return;
  struct stat status;
  fd_set set;
  FD_ZERO(&set);
  FD_SET(old, &set);
  SHOW(write(old, "stray\n", 6));
  SHOW(read(old, line, 1));
  SHOW(shutdown(old, SHUT_RDWR));
  SHOW(fstat(old, &status));
  SHOW(fcntl(old, F_SETFL, O_NONBLOCK));
  SHOW(dup(old));
  SHOW(sendfile(fd, old, NULL, 1));
  SHOW(select(old + 1, &set, NULL, NULL, NULL));
  SHOW(close(old));
  fputs("stray\n", stream);
  SHOW(fclose(stream));
  struct pollfd entries[] = {{fd, POLLIN, 0}, {old, POLLIN, 0}};
  const bool is_invalid = poll(entries, 2, -1) == 1 && entries[1].fd == old && entries[1].revents == POLLNVAL;
  // Natively this succeeds. All that matters is that it does not replace another connection's.
  if (dup2(fd, old) == old) close(old);
  put(fd, is_invalid ? "POLLNVAL\n" : "polled\n");
}

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[64];
    const int fd = accept(listener, NULL, NULL);
    while (read_line(fd, line, sizeof line)) strcmp(line, "stale\n") == 0 ? misuse(fd) : put(fd, line);
    close(fd);
  }
}
