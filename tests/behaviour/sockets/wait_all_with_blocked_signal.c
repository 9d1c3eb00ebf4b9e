// A signal that the thread has blocked does not cut a MSG_WAITALL read short.
#include "tests/behaviour/harness.h"

static int ends[2];

static void reader(void) {
  char text[9] = "";
  CHECK_EQ(recv(ends[0], text, 8, MSG_WAITALL), 8);
  CHECK_STR(text, "abcdefgh");
  CHECK(is_pending(SIGUSR1));
}

int main(void) {
  mask(SIG_BLOCK, SIGUSR1);
  unix_pair(ends);
  put(ends[1], "abcd");
  const pthread_t thread = spawn_blocked(reader);
  CHECK_0(pthread_kill(thread, SIGUSR1));
  settle();
  put(ends[1], "efgh");
  join(thread);
}
