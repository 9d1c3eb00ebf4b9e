// No sleep ends early, on any clock, and bad times are refused.
#include "tests/behaviour/harness.h"

static void sleep_on(long index) {
  const clockid_t clock = (clockid_t[]){CLOCK_MONOTONIC, CLOCK_REALTIME, CLOCK_BOOTTIME, CLOCK_TAI}[index];
  CHECK_LASTS(kShortMs, CHECK_0(clock_nanosleep(clock, 0, &kShort, NULL)));
  const struct timespec deadline = in_ms(clock, kShortMs);
  CHECK_0(clock_nanosleep(clock, TIMER_ABSTIME, &deadline, NULL));
  CHECK_GE(clock_us(clock), deadline.tv_sec * 1000000 + deadline.tv_nsec / 1000);
  CHECK_0(clock_nanosleep(clock, TIMER_ABSTIME, &(struct timespec){0, 0}, NULL));
  CHECK_EQ(clock_nanosleep(clock, 0, &(struct timespec){0, 1000000000}, NULL), EINVAL);
}

int main(void) {
  in_parallel(4, sleep_on);
  for (int us = 0; us < 2000; us += 170) {
    const long start = clock_us(CLOCK_MONOTONIC);
    CHECK_0(usleep(us));
    CHECK_GE(clock_us(CLOCK_MONOTONIC) - start, us);
  }
  CHECK_0(sleep(0));
  CHECK_FAILS(nanosleep(&(struct timespec){-1, 0}, NULL), EINVAL);
  CHECK_FAILS(nanosleep(&(struct timespec){0, -1}, NULL), EINVAL);
  CHECK_EQ(clock_nanosleep(CLOCK_THREAD_CPUTIME_ID, 0, &kShort, NULL), EINVAL);
  CHECK_EQ(clock_nanosleep(CLOCK_MONOTONIC_RAW, 0, &kShort, NULL), ENOTSUP);
}
