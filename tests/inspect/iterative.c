// An iterative echo server on a free port. A line that starts with "z" makes it sleep, "s" spin, "p" pause
// and "!" abort.
#include "tests/servers/iterative/listen.h"

#define FRAME __attribute__((noipa))

FRAME static void doze(int client) { sleep(1000 + client); }

FRAME static void spin(void) {
  for (volatile int forever = 1; forever;) {
  }
}

FRAME static ssize_t next_request(int client, char* buffer, size_t size) {
  return read(client, buffer, size);  // the parked line
}

FRAME static void serve(int client) {
  char buffer[64];
  for (ssize_t size; (size = next_request(client, buffer, sizeof buffer)) > 0;) {
    if (*buffer == 'z') doze(client);
    if (*buffer == 's') spin();
#ifdef MAY_PAUSE  // which takes --overlap=always
    if (*buffer == 'p') pause();
#endif
    if (*buffer == '!') abort();
    if (write(client, buffer, size) != size) break;
  }
}

FRAME static void accept_loop(int listener) {
  for (;;) {
    const int client = accept(listener, NULL, NULL);
    serve(client);
    close(client);
  }
}

int main(void) { accept_loop(listen_on("0")); }
