// A thread's CPU clock starts at zero and counts its own work only, whoever reads it.
#include "tests/behaviour/harness.h"

enum { kWorkUs = 40000 };
static sem_t worked;

static void work(void) {
  while (clock_us(CLOCK_THREAD_CPUTIME_ID) < kWorkUs) {
  }
  clockid_t own;
  CHECK_0(pthread_getcpuclockid(pthread_self(), &own));
  CHECK_GE(clock_us(own), kWorkUs);
  CHECK_0(clock_getres(own, &(struct timespec){0}));
  sem_post(&worked);
  block_forever();
}

static void newcomer(void) {
  struct rusage usage;
  CHECK_LE(clock_us(CLOCK_THREAD_CPUTIME_ID), kWorkUs / 2);
  CHECK_0(getrusage(RUSAGE_THREAD, &usage));
  CHECK_LE(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec, kWorkUs / 2);
}

int main(void) {
  clockid_t busy, idle;
  sem_init(&worked, 0, 0);
  CHECK_0(pthread_getcpuclockid(spawn(block_forever), &idle));
  CHECK_0(pthread_getcpuclockid(spawn(work), &busy));
  sem_wait(&worked);
  CHECK_GE(clock_us(busy), kWorkUs);
  CHECK_LE(clock_us(idle), kWorkUs / 2);
  CHECK_GE(clock_us(CLOCK_PROCESS_CPUTIME_ID), kWorkUs);
  join(spawn(newcomer));
}
