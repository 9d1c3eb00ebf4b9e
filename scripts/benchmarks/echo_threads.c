// The classic legacy server: a thread per connection, and blocking calls.
#include "scripts/benchmarks/echo.h"

static void* serve(void* client) {
  echo_until_closed((int)(long)client);
  return NULL;
}

int main(int argc, char** argv) { start_a_thread_per_connection(listen_on_loopback(argc, argv), serve); }
