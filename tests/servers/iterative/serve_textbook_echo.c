/* The first server of a networking course: everything in main, and the address length set only once. */
#include "line.h"

static void die(const char* what) {
  perror(what);
  exit(1);
}

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]), client, n;
  struct sockaddr_in peer;
  socklen_t size = sizeof peer;
  char buffer[1024], name[INET_ADDRSTRLEN];
  while ((client = accept(listener, (struct sockaddr*)&peer, &size)) >= 0) {
    if (inet_ntop(AF_INET, &peer.sin_addr, name, sizeof name)) printf("Handling client %s\n", name);
    bzero(buffer, sizeof buffer);
    while ((n = recv(client, buffer, sizeof buffer - 1, 0)) > 0) {
      printf("Received: %s", buffer);
      if (strncmp(buffer, "quit", 4) == 0) break;
      if (send(client, buffer, n, 0) != n) die("send");
      bzero(buffer, sizeof buffer);
    }
    close(client);
  }
  die("accept");
}
