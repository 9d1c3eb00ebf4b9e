// Echoes what each read returns, on a line of its own. Its words say how much a read waits for.
#include <sys/time.h>

#include "tests/overlap/servers/common.h"

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  const bool peeks = has_word(argv, "peek"), has_timeout = has_word(argv, "timeout");
  const size_t size = has_word(argv, "halves") ? 4 : 8;
  for (;;) {
    const int fd = accept(listener, NULL, NULL), mark = 8;
    if (!peeks) setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &mark, sizeof mark);
    if (has_timeout) setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){1, 0}, sizeof(struct timeval));
    for (;;) {
      char bytes[16];
      const ssize_t count = peeks ? recv(fd, bytes, size, MSG_PEEK | MSG_WAITALL) : read(fd, bytes, size);
      if (count <= 0 || (peeks && read(fd, bytes, count) != count)) break;
      dprintf(fd, "%.*s\n", (int)count, bytes);
    }
    close(fd);
  }
}
