// Locks in shared memory work between threads here and a process that has never made one.
#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/mutexes.h"

static struct {
  pthread_mutex_t mutex;
  pthread_barrier_t start;
  sem_t done;
  long total;
} * shared;

static void add(long index) {
  pthread_barrier_wait(&shared->start);
  add_under(&shared->mutex, &shared->total, 50 + index);
  sem_post(&shared->done);
}

static void peer(void) { add(0); }

static void threaded(void) {
  in_parallel(3, add);
  for (int i = 0; i < 4; i++) CHECK_0(sem_wait(&shared->done));
  CHECK_EQ(shared->total, 203);
}

int main(void) {
  for (int kind = kShared; kind <= (kShared | kRobust | kInherit); kind++) {
    shared = shared_memory(sizeof *shared);
    init_mutex(&shared->mutex, kind);
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->start, &attributes, 4);
    sem_init(&shared->done, 1, 0);
    const pid_t plain = fork_child(peer);
    CHECK_SUCCEEDS(fork_child(threaded));
    CHECK_SUCCEEDS(plain);
  }
  start_runtime();
}
