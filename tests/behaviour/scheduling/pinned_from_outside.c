// Another process changes the main thread's affinity, as taskset -p does. The main thread and those that it
// starts afterwards have it, and the others keep theirs.
#include "tests/behaviour/harness.h"

static cpu_set_t all, one;
static sem_t pinned;

static void has(const cpu_set_t* expected) {
  cpu_set_t set;
  CHECK_0(sched_getaffinity(0, sizeof set, &set));
  CHECK(CPU_EQUAL(&set, expected));
  CHECK(CPU_ISSET(sched_getcpu(), expected));
}

static void older(void) {
  CHECK_0(sem_wait(&pinned));
  has(&all);
}

static void* younger(void* unused) {
  has(&one);
  return unused;
}

static void pin_parent(void) { CHECK_0(sched_setaffinity(getppid(), sizeof one, &one)); }
static void pin_from_child(void) { CHECK_SUCCEEDS(fork_child(pin_parent)); }

int main(void) {
  CHECK_0(sched_getaffinity(0, sizeof all, &all));
  if (CPU_COUNT(&all) < 2) skip("needs two CPUs");
  CHECK_0(sem_init(&pinned, 0, 0));
  const pthread_t thread = spawn(older);
  for (int cpu = 0, rounds = 0; rounds < 2; cpu++) {
    if (!CPU_ISSET(cpu, &all)) continue;
    rounds++;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    getenv("MAIN_FORKS") ? pin_from_child() : (void)join(spawn(pin_from_child));
    sleep_ms(kShortMs);
    has(&one);
  }
  pthread_t child;
  CHECK_0(pthread_create(&child, NULL, younger, NULL));
  join(child);
  CHECK_0(sem_post(&pinned));
  join(thread);
}
