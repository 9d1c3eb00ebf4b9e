// Answers each line with the client's port, as accept4 gave it, its name, and the socket's close-on-exec
// flag.
#include <fcntl.h>
#include <netdb.h>

#include "tests/overlap/servers/common.h"

static struct sockaddr_in peer;

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[64], name[64];
    socklen_t size = sizeof peer;
    const int fd = accept4(listener, (struct sockaddr*)&peer, &size, SOCK_CLOEXEC);
    while (read_line(fd, line, sizeof line)) {
      if (getnameinfo((struct sockaddr*)&peer, size, name, sizeof name, NULL, 0, NI_NUMERICHOST))
        name[0] = '\0';
      dprintf(fd, "%s %d %d\n", name, ntohs(peer.sin_port), fcntl(fd, F_GETFD));
    }
    close(fd);
  }
}
