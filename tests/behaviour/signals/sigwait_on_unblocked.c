// Waiting for a signal that also has a handler and is not blocked loses none, now or afterwards.
#include "tests/behaviour/harness.h"

static int go[2];

static void send_three(void) {
  const pid_t parent = getppid();
  sleep_ms(kShortMs);
  // Stopped, so that two are queued when it next looks.
  CHECK_0(kill(parent, SIGSTOP));
  settle();
  CHECK_0(kill(parent, SIGRTMIN) | kill(parent, SIGRTMIN) | kill(parent, SIGCONT));
  CHECK_READS(go[0], "x");
  settle();
  CHECK_0(kill(parent, SIGRTMIN));
}

static void test(void) {
  CHECK_0(pipe(go));
  start_runtime();
  handle(SIGRTMIN, record_signal, 0);
  const pid_t child = fork_child(send_three);
  const sigset_t set = only(SIGRTMIN);
  int taken = 0;
  while (!taken && !signals_seen) taken = sigtimedwait(&set, NULL, &(struct timespec){1, 0}) == SIGRTMIN;
  AWAIT(taken + signals_seen == 2);
  put(go[1], "x");
  AWAIT(taken + signals_seen == 3);
  CHECK_SUCCEEDS(child);
}

// In a child, so that whoever started this program does not see it stop.
int main(void) { CHECK_SUCCEEDS(fork_child(test)); }
