// A process whose threads all wait comes to rest: it has no periodic tick.
#include "tests/behaviour/harness.h"

static long context_switches(void) {
  struct rusage usage;
  CHECK_0(getrusage(RUSAGE_SELF, &usage));
  return usage.ru_nvcsw + usage.ru_nivcsw;
}

static bool rests(void) {
  const long switches = context_switches(), cpu = clock_us(CLOCK_PROCESS_CPUTIME_ID);
  sleep_ms(250);
  // Going to sleep and waking up may each pass through a few kernel threads.
  return context_switches() - switches <= 12 && clock_us(CLOCK_PROCESS_CPUTIME_ID) - cpu < 20000;
}

int main(void) {
  for (int i = 0; i < 8; i++) spawn(block_forever);
  AWAIT(rests());
}
