// The real and profiling timers are the program's, and reach the one thread that accepts their signals.
#include "tests/behaviour/harness.h"

static void arm(int timer, long us) {
  CHECK_0(setitimer(timer, &(struct itimerval){{0, us}, {0, us}}, NULL));
}

static void test(void) {
  mask(SIG_UNBLOCK, SIGALRM);
  arm(ITIMER_REAL, 3000);
  while (signals_seen < 3) CHECK_FAILS(pause(), EINTR);
  arm(ITIMER_REAL, 0);
  mask(SIG_BLOCK, SIGALRM);
  CHECK_EQ(signal_thread, pthread_self());

  signals_seen = 0;
  mask(SIG_UNBLOCK, SIGPROF);
  arm(ITIMER_PROF, 1000);
  while (signals_seen < 3) {
  }
  arm(ITIMER_PROF, 0);
  CHECK(signal_thread == pthread_self() && signal_info.si_signo == SIGPROF);
}

int main(void) {
  handle(SIGALRM, record_signal, 0);
  handle(SIGPROF, record_signal, 0);
  block_all_signals();
  alarm(1000);
  start_runtime();
  CHECK_GE(alarm(0), 500);
  join(spawn(test));
}
