// A signal for the process stays there while a thread deals with one that was sent to it alone.
#include "tests/behaviour/harness.h"

static int ends[2];
static atomic_int taken;

static void expect_for_process(int number) {
  const sigset_t set = only(number);
  CHECK_EQ(sigtimedwait(&set, NULL, &(struct timespec){0}), number);
}

static void read_with_one_pending(void) {
  CHECK_0(raise(SIGUSR1));
  CHECK_READS(ends[0], "x");
}

static void write_to_nobody(void) { CHECK_FAILS(write(ends[1], "x", 1), EPIPE); }

static void await_either(void) {
  sigset_t set = only(SIGUSR1);
  sigaddset(&set, SIGTERM);
  int number = 0;
  CHECK_0(sigwait(&set, &number));
  taken = number;
  block_forever();
}

int main(void) {
  block_all_signals();
  CHECK_0(pipe(ends));
  put(ends[1], "x");
  CHECK_0(kill(getpid(), SIGUSR1) || kill(getpid(), SIGPIPE));
  join(spawn(read_with_one_pending));
  expect_for_process(SIGUSR1);
  CHECK_0(close(ends[0]));
  join(spawn(write_to_nobody));
  expect_for_process(SIGPIPE);

  const pthread_t waiter = spawn_blocked(await_either);
  CHECK_0(kill(getpid(), SIGTERM) || pthread_kill(waiter, SIGUSR1));
  AWAIT(taken);
  if (taken != SIGTERM) expect_for_process(SIGTERM);
}
