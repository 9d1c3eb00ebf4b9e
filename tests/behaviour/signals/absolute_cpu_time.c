// An absolute time on a thread's CPU clock counts what the thread has used before.
#include "tests/behaviour/harness.h"

enum { kUsedUs = 40000 };
static atomic_bool may_rest;

static void compute(void) {
  while (clock_us(CLOCK_THREAD_CPUTIME_ID) < kUsedUs) {
  }
}

static void set_timer(void) {
  timer_t timer;
  struct itimerspec left;
  compute();
  CHECK_0(timer_create(CLOCK_THREAD_CPUTIME_ID, &(struct sigevent){.sigev_notify = SIGEV_NONE}, &timer));
  CHECK_0(timer_settime(timer, TIMER_ABSTIME, &(struct itimerspec){.it_value = {100, 0}}, NULL));
  CHECK_0(timer_gettime(timer, &left));
  CHECK_LE(left.it_value.tv_sec * 1000000 + left.it_value.tv_nsec / 1000, 100000000 - kUsedUs);
  CHECK_GE(left.it_value.tv_sec, 90);
}

static void compute_and_rest(void) {
  compute();
  may_rest = true;
  block_forever();
}

int main(void) {
  clockid_t clock;
  join(spawn(set_timer));
  CHECK_0(pthread_getcpuclockid(spawn(compute_and_rest), &clock));
  AWAIT(may_rest);
  CHECK_0(clock_nanosleep(clock, TIMER_ABSTIME, &(struct timespec){0, kUsedUs * 1000L}, NULL));
}
