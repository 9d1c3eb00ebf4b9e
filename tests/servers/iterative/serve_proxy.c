/* A proxy that connects to its back end anew for each client, and pumps bytes both ways. */
#include <netdb.h>
#include <poll.h>

#include "line.h"

static int dial(const char* host, const char* port) {
  struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found, *each;
  int fd = -1;
  if (getaddrinfo(host, port, &hints, &found)) return -1;
  for (each = found; each; each = each->ai_next) {
    if ((fd = socket(each->ai_family, each->ai_socktype, each->ai_protocol)) < 0) continue;
    if (connect(fd, each->ai_addr, each->ai_addrlen) == 0) break;
    close(fd);
    fd = -1;
  }
  freeaddrinfo(found);
  return fd;
}

static void pump(int client, int backend) {
  static char bytes[16384];
  struct pollfd ends[2] = {{client, POLLIN}, {backend, POLLIN}};
  while (poll(ends, 2, -1) > 0) {
    for (int i = 0; i < 2; i++) {
      if (!ends[i].revents) continue;
      ssize_t n = read(ends[i].fd, bytes, sizeof bytes);
      if (n <= 0 || write(ends[1 - i].fd, bytes, n) != n) return;
    }
  }
}

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    int client = accept(listener, NULL, NULL), backend = dial("127.0.0.1", argv[1]);
    if (backend >= 0) pump(client, backend), close(backend);
    close(client);
  }
}
