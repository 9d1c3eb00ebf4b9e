/* A back end holds the counter: one request reads it and a later one writes it. */
#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  struct sockaddr_in store = {AF_INET, htons(1), {htonl(INADDR_LOOPBACK)}, {0}};
  for (;;) {
    char line[256];
    int fd = accept(listener, NULL, NULL), back_end = socket(AF_INET, SOCK_STREAM, 0);
    connect(back_end, (struct sockaddr*)&store, sizeof store);
    dprintf(back_end, "GET visits\n");
    int count = read_line(back_end, line, sizeof line) ? atoi(line) : 0;
    if (read_line(fd, line, sizeof line)) dprintf(back_end, "SET visits %d\n", count + 1);
    close(back_end);
    close(fd);
  }
}
