/* Daytime, with libc's static buffers and a look at who is asking. */
#include <netdb.h>
#include <time.h>

#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  char reply[128];
  for (;;) {
    struct sockaddr_in peer;
    socklen_t size = sizeof peer;
    int fd = accept(listener, (struct sockaddr*)&peer, &size);
    if (fd == -1) {
      perror("accept");
      continue;
    }
    struct hostent* host = gethostbyaddr(&peer.sin_addr, sizeof peer.sin_addr, AF_INET);
    fprintf(stderr, "from %s\n", host ? host->h_name : inet_ntoa(peer.sin_addr));
    time_t now = time(NULL);
    snprintf(reply, sizeof reply, "%.24s\r\n", ctime(&now));
    write(fd, reply, strlen(reply));
    close(fd);
  }
}
