// A handler may itself wait, while the call that it interrupted is still waiting on the same socket.
#include "tests/behaviour/harness.h"

static int ends[2];
static atomic_int stage;

HANDLER(wait_inside) {
  stage = 1;
  sleep_ms(2);
  char byte;
  CHECK_EQ(read(ends[0], &byte, 1), 1);
  CHECK_EQ(byte, 'h');
  CHECK(is_blocked(SIGUSR1));
  stage = 2;
}

static void reader(void) {
  CHECK_READS(ends[0], "r");
  CHECK(!is_blocked(SIGUSR1));
}

int main(void) {
  tcp_pair(ends);
  handle(SIGUSR1, wait_inside, SA_RESTART);
  const pthread_t thread = spawn_blocked(reader);
  CHECK_0(pthread_kill(thread, SIGUSR1));
  AWAIT(stage == 1);
  settle();
  CHECK(!is_blocked(SIGUSR1));
  put(ends[1], "h");
  AWAIT(stage == 2);
  put(ends[1], "r");
  join(thread);
}
