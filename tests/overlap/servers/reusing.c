// Closes descriptors inside libc and makes new ones with the same numbers, none of which a hook can see.
#include "tests/overlap/servers/common.h"

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[64], copy[64];
    const int fd = accept(listener, NULL, NULL);
    while (read_line(fd, line, sizeof line)) {
      int ends[2];
      if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return 1;
      setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1000}, sizeof(struct timeval));
      const bool timed_out = read(ends[0], copy, 1) < 0 && errno == EAGAIN;
      fclose(fdopen(ends[0], "r"));
      fclose(fdopen(ends[1], "r"));
      FILE* file = fopen("/dev/zero", "r");
      const bool has_read = read(fileno(file), copy, 8) == 8;
      fclose(file);
      put(fd, timed_out && has_read ? line : "wrong\n");
    }
    fclose(fdopen(fd, "r"));
  }
}
