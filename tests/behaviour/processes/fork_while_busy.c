// Threads fork at once while others allocate and wait. No child inherits a held lock or a half-made change.
#include "tests/behaviour/harness.h"

static atomic_int prepared;

static void prepare(void) { ++prepared; }

static void churn(void) {
  for (int ends[2];; usleep(100)) {
    unix_pair(ends);
    free(pattern(5000));
    join(spawn(do_nothing));
    close(ends[0]);
    close(ends[1]);
  }
}

static void child(void) {
  free(pattern(5000));
  usleep(100);
  pthread_exit(NULL);  // The last thread's exit is the process's.
}

static void fork_often(long index) {
  for (int i = 0; i < 4 + index; i++) CHECK_SUCCEEDS(fork_child(child));
}

int main(void) {
  pthread_atfork(prepare, NULL, NULL);
  for (int i = 0; i < 2; i++) spawn(churn);
  in_parallel(3, fork_often);
  CHECK_EQ(prepared, 15);
}
