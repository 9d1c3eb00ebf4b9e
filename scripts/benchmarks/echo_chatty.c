// A thread per connection, in the style of many old servers: it finds the end of a line by reading single
// bytes, and writes its reply in parts.
#include "scripts/benchmarks/echo.h"

enum { kParts = 4 };

static void* serve(void* argument) {
  const int client = (int)(long)argument;
  char line[BUFFER_BYTES];
  for (size_t size = 0; size < sizeof line && read(client, &line[size], 1) == 1;) {
    if (line[size++] != '\n') continue;
    for (size_t sent = 0, part = 1; part <= kParts; ++part) {
      const ssize_t count = write(client, line + sent, size * part / kParts - sent);
      if (count > 0) sent += count;
    }
    size = 0;
  }
  close(client);
  return NULL;
}

int main(int argc, char** argv) { start_a_thread_per_connection(listen_on_loopback(argc, argv), serve); }
