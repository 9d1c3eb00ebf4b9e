// The blocking echo of echo_threads.c, on the library's coroutines.
#include <co_routine.h>

#include "scripts/benchmarks/echo.h"

static void* serve(void* client) {
  co_enable_hook_sys();
  echo_until_closed((int)(long)client);
  return NULL;
}

static void* accept_clients(void* listener) {
  for (;;) {
    const int client = co_accept((int)(long)listener, NULL, NULL);
    if (client >= 0 && co_spawn(NULL, NULL, serve, (void*)(long)client) != 0) close(client);
  }
  return NULL;
}

int main(int argc, char** argv) {
  co_spawn(NULL, NULL, accept_clients, (void*)(long)listen_on_loopback(argc, argv));
  return co_run();
}
