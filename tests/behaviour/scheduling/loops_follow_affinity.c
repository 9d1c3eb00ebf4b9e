// Keeps to as many CPUs as CPUS says from before its first thread, and then has work for more.
#include "tests/behaviour/harness.h"

static void compute(long unused) {
  for (const long end = now_ms() + kShortMs; now_ms() < end;) (void)unused;
}

int main(void) {
  const int wanted = getenv("CPUS") ? atoi(getenv("CPUS")) : 1;
  cpu_set_t set;
  CHECK_0(sched_getaffinity(0, sizeof set, &set));
  if (CPU_COUNT(&set) < wanted) skip("needs more CPUs");
  for (int cpu = 0; CPU_COUNT(&set) > wanted; cpu++) CPU_CLR(cpu, &set);
  CHECK_0(sched_setaffinity(0, sizeof set, &set));
  in_parallel(4, compute);
}
