// A new thread starts, sleeps and is served by the poller although its creator never makes another call.
#include "tests/behaviour/harness.h"

static atomic_bool done;

static void work(void) {
  int ends[2];
  unix_pair(ends);
  CHECK_READ_WAITS(ends[0], ends[1]);
  done = true;
}

int main(void) {
  block_all_signals();
  const pthread_t thread = spawn(work);
  while (!done) {
  }
  join(thread);
}
