// From Linux 6.13, setting or deleting a timer drops its pending signal. Earlier kernels deliver it, so the
// count is printed, to be compared with the native one. Other signals of that number always stay.
#include "tests/behaviour/harness.h"

static timer_t expired_timer(void) {
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN};
  event._sigev_un._tid = gettid();
  CHECK_0(timer_create(CLOCK_MONOTONIC, &event, &timer));
  CHECK_0(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL));
  AWAIT(is_pending(SIGRTMIN));
  return timer;
}

static int count_delivered(void) {
  signals_seen = 0;
  mask(SIG_UNBLOCK, SIGRTMIN);
  mask(SIG_BLOCK, SIGRTMIN);
  return signals_seen;
}

static void test(void) {
  CHECK_0(timer_delete(expired_timer()));
  printf("deleted: %d\n", count_delivered());
  CHECK_0(timer_settime(expired_timer(), 0, &(struct itimerspec){.it_value = kForever}, NULL));
  printf("set again: %d\n", count_delivered());

  CHECK_FAILS(timer_settime(expired_timer(), 0, &(struct itimerspec){.it_value = {0, -1}}, NULL), EINVAL);
  CHECK_EQ(count_delivered(), 1);

  timer_t timer = expired_timer();
  CHECK_0(raise(SIGRTMIN));
  CHECK_0(timer_delete(timer));
  printf("beside another: %ld\n", CHECK_GE(count_delivered(), 1));
}

int main(void) {
  handle(SIGRTMIN, record_signal, 0);
  mask(SIG_BLOCK, SIGRTMIN);
  on_new_and_main_thread(test);
}
