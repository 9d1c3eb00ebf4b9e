// SIGPIPE belongs to the thread that wrote: it is handled there, stays pending there, or kills.
#include "tests/behaviour/harness.h"

static int ends[2];

static void write_handled(void) {
  signals_seen = 0;
  CHECK_FAILS(send(ends[0], "x", 1, MSG_NOSIGNAL), EPIPE);
  CHECK_0(signals_seen);
  CHECK_FAILS(write(ends[0], "x", 1), EPIPE);
  CHECK(signals_seen == 1 && signal_thread == pthread_self());
}

static void write_blocked(void) {
  int tube[2];
  CHECK_0(pipe(tube));
  close(tube[0]);
  mask(SIG_BLOCK, SIGPIPE);
  CHECK_FAILS(write(tube[1], "x", 1), EPIPE);
  settle();
  CHECK(is_pending(SIGPIPE));
}

static void die(void) {
  signal(SIGPIPE, SIG_DFL);
  join(spawn(write_handled));
}

int main(void) {
  handle(SIGPIPE, record_signal, 0);
  unix_pair(ends);
  close(ends[1]);
  on_new_and_main_thread(write_handled);
  join(spawn(write_blocked));
  CHECK(signals_seen == 1 && !is_pending(SIGPIPE));
  CHECK_DIES_OF(fork_child(die), SIGPIPE);
}
