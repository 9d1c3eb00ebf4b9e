// A fatal signal ends the whole process with the right status, but not while every thread blocks it.
#include "tests/behaviour/harness.h"

static int ready[2];

static void wait_to_be_killed(void) {
  spawn(block_forever);
  put(ready[1], "x");
  block_forever();
}

static void kill_one_thread(void) {
  pthread_kill(spawn_blocked(block_forever), SIGHUP);
  block_forever();
}

static void unblock(void) { mask(SIG_UNBLOCK, SIGINT); }

static void die_on_unblocking(void) {
  mask(SIG_BLOCK, SIGINT);
  spawn(block_forever);
  kill(getpid(), SIGINT);
  settle();
  put(ready[1], "survived");
  join(spawn(unblock));
}

static void abort_in_thread(void) {
  block_all_signals();
  join(spawn(abort));
}

int main(void) {
  set_limit(RLIMIT_CORE, 0);
  CHECK_0(pipe(ready));
  const pid_t child = fork_child(wait_to_be_killed);
  CHECK_READS(ready[0], "x");
  kill(child, SIGTERM);
  CHECK_DIES_OF(child, SIGTERM);
  CHECK_DIES_OF(fork_child(kill_one_thread), SIGHUP);
  CHECK_DIES_OF(fork_child(die_on_unblocking), SIGINT);
  close(ready[1]);
  CHECK_READS(ready[0], "survived");
  CHECK_DIES_OF(fork_child(abort_in_thread), SIGABRT);
  start_runtime();
}
