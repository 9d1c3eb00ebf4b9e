// COSHIM_PIN keeps each loop on a CPU of its own. The program and its children see no change of affinity.
#include "tests/behaviour/harness.h"

static cpu_set_t everywhere;
static atomic_bool stop;

static void expect_unpinned(void) {
  cpu_set_t set;
  CHECK_0(sched_getaffinity(0, sizeof set, &set));
  CHECK(CPU_EQUAL(&set, &everywhere));
}

static void spin(void) {
  while (!stop) expect_unpinned();
}

static int cpus_with_pinned_kernel_thread(void) {
  cpu_set_t taken = {0};
  for (const pid_t* id = kernel_thread_ids(); *id; id++) {
    cpu_set_t set;
    if (sched_getaffinity(*id, sizeof set, &set)) continue;
    if (CPU_COUNT(&set) == 1) CPU_OR(&taken, &taken, &set);
  }
  return CPU_COUNT(&taken);
}

int main(void) {
  CHECK_0(sched_getaffinity(0, sizeof everywhere, &everywhere));
  if (CPU_COUNT(&everywhere) < 2) skip("needs two CPUs");
  const char* loops = getenv("COSHIM_LOOPS");
  const int expected = loops && getenv("COSHIM_PIN") ? atoi(loops) : 0;
  const pthread_t threads[] = {spawn(spin), spawn(spin), spawn(spin)};
  settle();
  AWAIT(cpus_with_pinned_kernel_thread() == expected);
  CHECK_SUCCEEDS(fork_child(expect_unpinned));
  stop = true;
  for (int i = 0; i < COUNT(threads); i++) join(threads[i]);
}
