// A sandbox sets RLIMIT_NOFILE to 0, after which poll refuses any descriptor. Signals must still come.
#include "tests/behaviour/harness.h"

static sem_t rang;

HANDLER(ring) { sem_post(&rang); }

int main(void) {
  sem_init(&rang, 0, 0);
  handle(SIGALRM, ring, 0);
  start_runtime();
  struct rlimit before;
  CHECK_0(getrlimit(RLIMIT_NOFILE, &before));
  set_limit(RLIMIT_NOFILE, 0);
  for (int i = 0; i < 2; i++) {
    sleep_ms(kShortMs);
    ualarm(kShortMs * 1000, 0);
    CHECK_0(TEMP_FAILURE_RETRY(sem_wait(&rang)));
  }
  start_runtime();
  set_limit(RLIMIT_NOFILE, before.rlim_cur);
}
