// A handler that runs while its thread is failing to exec can still wake another thread.
#include "tests/behaviour/harness.h"

static sem_t rang;
static atomic_bool stop;

HANDLER(ring) { sem_post(&rang); }

static void keep_failing(void) {
  while (!stop) CHECK_FAILS(execl("./absent", "absent", NULL), ENOENT);
}

int main(void) {
  sem_init(&rang, 0, 0);
  handle(SIGALRM, ring, 0);
  const pthread_t thread = spawn(keep_failing);
  mask(SIG_BLOCK, SIGALRM);
  for (int i = 0; i < 40; i++) {
    ualarm(500, 0);
    CHECK_0(sem_wait(&rang));
  }
  stop = true;
  join(thread);
}
