// With no descriptor left, accept fails without waiting for a client.
#include "tests/behaviour/harness.h"

int main(void) {
  set_limit(RLIMIT_NOFILE, 32);
  start_runtime();
  const int listener = tcp_listener();
  while (dup(0) >= 0) {
  }
  CHECK_FAILS(accept(listener, NULL, NULL), EMFILE);
  closefrom(3);
}
