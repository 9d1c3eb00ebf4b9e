// A signal is handled before a call that provably came later returns, so the default action may go back.
#include "tests/behaviour/harness.h"

enum { kRounds = 200 };
static int requests[2], replies[2];

static void signal_and_reply(void) {
  CHECK_0(close(requests[1]));
  for (int i = 0; i < kRounds; i++) {
    CHECK_READS(requests[0], "x");
    CHECK_0(kill(getppid(), SIGUSR1));
    put(replies[1], "x");
  }
}

static void before_reply(void) {
  CHECK_0(pipe(requests) | pipe(replies));
  const pid_t child = fork_child(signal_and_reply);
  CHECK_0(close(requests[0]) | close(replies[1]));
  for (int i = 1; i <= kRounds; i++) {
    handle(SIGUSR1, record_signal, SA_RESTART);
    put(requests[1], "x");
    CHECK_READS(replies[0], "x");
    CHECK_EQ(signals_seen, i);
    signal(SIGUSR1, SIG_DFL);
  }
  CHECK_SUCCEEDS(child);
}

// The timer is stopped at about the moment that it expires. A late SIGALRM would be fatal.
static void before_timer_stops(void) {
  for (int i = 0; i < kRounds; i++) {
    handle(SIGALRM, record_signal, 0);
    ualarm(200, 0);
    const long end = clock_us(CLOCK_MONOTONIC) + 180 + i % 60;
    while (clock_us(CLOCK_MONOTONIC) < end) {
    }
    ualarm(0, 0);
    signal(SIGALRM, SIG_DFL);
  }
}

int main(void) {
  start_runtime();
  before_reply();
  before_timer_stops();
}
