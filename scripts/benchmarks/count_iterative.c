// The least that a web server can do. It numbers its replies, so its connections cannot overlap.
#include "scripts/benchmarks/echo.h"

int main(int argc, char** argv) {
  const int listener = listen_on_loopback(argc, argv);
  for (long count = 1;; ++count) {
    char buffer[BUFFER_BYTES];
    const int client = accept(listener, NULL, NULL);
    if (client < 0) continue;
    if (read(client, buffer, sizeof buffer) > 0 &&
        write(client, buffer, snprintf(buffer, sizeof buffer, "HTTP/1.0 200 OK\r\n\r\n%ld\n", count)) < 0)
      perror("write");
    close(client);
  }
}
