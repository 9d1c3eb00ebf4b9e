// shutdown from another thread ends a connect, and the socket can then connect elsewhere.
#include "tests/behaviour/harness.h"

static int listener, client;

static void connects(void) { CHECK_FAILS(connect_to(client, listener), ECONNRESET); }

int main(void) {
  listener = bound_socket(SOCK_STREAM);
  CHECK_0(listen(listener, 0));
  tcp_client(listener);
  CHECK_EQ(poll_one(listener, POLLIN, kForeverMs), 1);
  start_runtime();
  client = CHECK_OK(socket(AF_INET, SOCK_STREAM, 0));
  const pthread_t thread = spawn_blocked(connects);
  CHECK_0(shutdown(client, SHUT_RDWR));
  join(thread);
  CHECK_0(connect_to(client, tcp_listener()));
}
