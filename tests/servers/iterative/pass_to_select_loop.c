/* An event loop with a blocking listener, which starts once it has its first client. */
#include <sys/select.h>

#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  fd_set all;
  FD_ZERO(&all);
  FD_SET(listener, &all);
  for (;;) {
    int client = accept(listener, NULL, NULL);
    FD_SET(client, &all);
    for (fd_set ready = all; select(FD_SETSIZE, &ready, NULL, NULL, NULL) > 0 && !FD_ISSET(listener, &ready);
         ready = all) {
      for (int fd = 0; fd < FD_SETSIZE; fd++) {
        char bytes[256];
        if (!FD_ISSET(fd, &ready)) continue;
        ssize_t n = read(fd, bytes, sizeof bytes);
        if (n > 0)
          write(fd, bytes, n);
        else
          close(fd), FD_CLR(fd, &all);
      }
    }
  }
}
