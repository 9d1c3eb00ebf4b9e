/* The descriptor and a reply built by libc are globals, and every request is logged. */
#include "line.h"

static int client;
static char reply[256];

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  printf("listening\n");
  for (;;) {
    char line[256];
    struct sockaddr_in peer;
    socklen_t size = sizeof peer;
    client = accept(listener, (struct sockaddr*)&peer, &size);
    while (read_line(client, line, sizeof line)) {
      printf("%s:%d sent %s", inet_ntoa(peer.sin_addr), ntohs(peer.sin_port), line);
      snprintf(reply, sizeof reply, "%s", line);
      usleep(1000);
      write(client, reply, strlen(reply));
    }
    close(client);
  }
}
