// Thousands of threads wait at once. Past what is safe for kernel threads, it goes on only with coroutines.
#include "tests/behaviour/harness.h"

enum { kAlways = 2000, kAtMost = 40000 };
static sem_t release;
static pthread_t threads[kAtMost];

static void* wait_for_release(void* result) {
  CHECK_0(sem_wait(&release));
  return result;
}

// Without guard regions each stack takes two mappings, and vm.max_map_count ends it near 32,000.
static bool has_guard_regions(void) {
  enum { kMadvGuardInstall = 102 };
  return !madvise(forbidden_page(), 4096, kMadvGuardInstall);
}

int main(void) {
  const long goal = has_guard_regions() ? kAtMost : kAtMost / 2;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 32 << 10);
  sem_init(&release, 0, 0);
  long made = 0;
  for (; made < goal; made++) {
    if (made >= kAlways && made % 1000 == 0 && status_field("/proc/self/status", "Threads") > 100) break;
    CHECK_0(pthread_create(&threads[made], &small, wait_for_release, (void*)made));
  }
  for (long i = 0; i < made; i++) sem_post(&release);
  for (long i = 0; i < made; i++) CHECK_EQ(join(threads[i]), i);
}
