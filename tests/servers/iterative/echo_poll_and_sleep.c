/* Waits in poll, then sleeps before each reply. accept is called through a helper. */
#include <poll.h>
#include "line.h"

__attribute__((noinline)) static int next_client(int listener) {
  int fd = accept(listener, NULL, NULL);
  if (fd < 0) exit(1);
  return fd;
}

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[256];
    struct pollfd client = {next_client(listener), POLLIN, 0};
    for (size_t n; poll(&client, 1, 30000) == 1 && (n = read_line(client.fd, line, sizeof line));) {
      usleep(20000);
      write(client.fd, line, n);
    }
    close(client.fd);
  }
}
