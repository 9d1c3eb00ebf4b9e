// A SIGEV_THREAD_ID timer signals its thread with its value, on the wall clock or the thread's CPU clock.
#include "tests/behaviour/harness.h"

static __thread volatile int received = -1;

HANDLER(note) {
  CHECK_EQ(info->si_code, SI_TIMER);
  received = info->si_value.sival_int;
}

static void test(long index) {
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN, .sigev_value = {index}};
  event._sigev_un._tid = gettid();
  timer_t timer;
  CHECK_0(timer_create(index ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID, &event, &timer));
  CHECK_0(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 5000000}}, NULL));
  while (received < 0)
    if (index) sleep_ms(1);
  CHECK_EQ(received, index);
  CHECK_0(timer_delete(timer));
}

int main(void) {
  handle(SIGRTMIN, note, 0);
  in_parallel(4, test);
}
