// Usage: load_serial PORT CLIENTS REQUESTS
// HTTP/1.0 requests on loopback, each on a new connection, with this many outstanding. Replies are read in
// order.
#include <arpa/inet.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int ask(int port) {
  static const char kRequest[] =
      "GET /hello HTTP/1.0\r\nHost: localhost\r\nUser-Agent: load\r\nAccept: */*\r\n\r\n";
  const struct sockaddr_in to = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
  const struct linger reset = {1, 0};  // TIME_WAIT would use up the ports.
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  if (connect(fd, (const struct sockaddr*)&to, sizeof to) != 0 ||
      write(fd, kRequest, sizeof kRequest - 1) < 0)
    err(1, "cannot ask");
  return fd;
}

static void collect(int fd) {
  char reply[4096];
  if (recv(fd, reply, sizeof reply, MSG_WAITALL) < 12 || memcmp(reply + 8, " 200", 4) != 0)
    errx(1, "bad reply");
  close(fd);
}

int main(int argc, char** argv) {
  int fds[64];
  const int clients = argc == 4 ? atoi(argv[2]) : 0;
  if (clients < 1 || clients > 64) errx(2, "usage: load_serial PORT CLIENTS REQUESTS, with 1 to 64 clients");
  for (int turn = 0, requests = atoi(argv[3]); turn < requests + clients; ++turn) {
    if (turn >= clients) collect(fds[turn % clients]);
    if (turn < requests) fds[turn % clients] = ask(atoi(argv[1]));
  }
}
