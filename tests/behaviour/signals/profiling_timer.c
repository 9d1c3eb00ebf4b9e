// SIGPROF goes to a thread that is using the CPU, not to one that sleeps.
#include <sys/time.h>

#include "tests/behaviour/harness.h"

enum { kSamples = 10 };
static __thread volatile sig_atomic_t samples;

HANDLER(count_sample) { ++samples; }

static void compute(void) {
  const struct itimerval every = {{0, 2000}, {0, 2000}};
  CHECK_0(setitimer(ITIMER_PROF, &every, NULL));
  while (samples < kSamples) {
  }
  CHECK_0(setitimer(ITIMER_PROF, &(struct itimerval){{0, 0}, {0, 0}}, NULL));
}

int main(void) {
  handle(SIGPROF, count_sample, SA_RESTART);
  join(spawn(compute));
  CHECK(samples < kSamples);
}
