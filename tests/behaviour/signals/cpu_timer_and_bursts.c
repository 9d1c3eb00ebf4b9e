// A signal for CPU time goes to the thread that used it, however soon that thread sleeps.
#include <sys/time.h>

#include "tests/behaviour/harness.h"

static atomic_int samples, on_main;
static __thread bool is_main;

HANDLER(count_sample) {
  ++samples;
  on_main += is_main;
}

static void work_in_bursts(void) {
  CHECK_0(setitimer(ITIMER_PROF, &(struct itimerval){{0, 8000}, {0, 8000}}, NULL));
  while (samples < 12) {
    for (const long end = clock_us(CLOCK_MONOTONIC) + 200; clock_us(CLOCK_MONOTONIC) < end;) {
    }
    usleep(100);
  }
  CHECK_0(setitimer(ITIMER_PROF, &(struct itimerval){{0, 0}, {0, 0}}, NULL));
}

int main(void) {
  is_main = true;
  handle(SIGPROF, count_sample, SA_RESTART);
  join(spawn(work_in_bursts));
  CHECK(on_main <= 1);
}
