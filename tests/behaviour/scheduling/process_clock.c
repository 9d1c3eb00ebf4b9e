// clock() is the process's CPU time in microseconds, and neither it nor clock_getres needs a trap.
#include "tests/behaviour/harness.h"

static void check(void) {
  for (int i = 0; i < 1000; i++) {
    const long before = clock_us(CLOCK_PROCESS_CPUTIME_ID), ticks = clock();
    CHECK_GE(ticks, before);
    CHECK_GE(clock_us(CLOCK_PROCESS_CPUTIME_ID), ticks);
    struct timespec step;
    CHECK_0(clock_getres(CLOCK_PROCESS_CPUTIME_ID, &step));
    CHECK_EQ(step.tv_nsec, 1);
  }
}

int main(void) { on_new_and_main_thread(check); }
