// A timer for one thread counts the periods for which its signal was left pending.
#include "tests/behaviour/harness.h"

static void test(void) {
  timer_t timer;
  siginfo_t info;
  const sigset_t set = only(SIGRTMIN);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN};
  event._sigev_un._tid = gettid();
  CHECK_0(timer_create(CLOCK_MONOTONIC, &event, &timer));
  CHECK_0(timer_settime(timer, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, NULL));
  sleep_ms(kShortMs);
  CHECK_OK(sigwaitinfo(&set, &info));
  CHECK_GE(info.si_overrun, 1);
  CHECK_EQ(timer_getoverrun(timer), info.si_overrun);
  CHECK_0(timer_delete(timer));
}

int main(void) {
  mask(SIG_BLOCK, SIGRTMIN);
  on_new_and_main_thread(test);
}
