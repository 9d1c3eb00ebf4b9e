// A timer that expires faster than its signals can be taken holds nobody up.
#include "tests/behaviour/harness.h"

static void test(void) {
  timer_t timer;
  struct sigevent event = {
      .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN, ._sigev_un._tid = gettid()};
  const sigset_t set = only(SIGRTMIN);
  CHECK_0(timer_create(CLOCK_MONOTONIC, &event, &timer));
  CHECK_0(timer_settime(timer, 0, &(struct itimerspec){{0, 100}, {0, 100}}, NULL));
  for (int i = 0; i < 3; i++, sleep_ms(1)) CHECK_EQ(sigwaitinfo(&set, NULL), SIGRTMIN);
  CHECK_0(timer_delete(timer));
}

int main(void) {
  mask(SIG_BLOCK, SIGRTMIN);
  join(spawn(test));
}
