// Threads that exist go on when no mapping can be made, whether they spin or block in the kernel.
#include "tests/behaviour/harness.h"

enum { kThreads = 24 };
static sem_t go;
static pthread_barrier_t* shared_barrier;
static atomic_int spinners;

static void* meet(void* result) {
  CHECK_0(sem_wait(&go));
  for (++spinners; spinners < kThreads;) {
  }
  CHECK_LE(pthread_barrier_wait(shared_barrier), 0);
  return result;
}

int main(void) {
  pthread_barrierattr_t attributes;
  pthread_barrierattr_init(&attributes);
  pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  shared_barrier = shared_memory(sizeof *shared_barrier);
  pthread_barrier_init(shared_barrier, &attributes, kThreads);
  sem_init(&go, 0, 0);
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; i++) CHECK_0(pthread_create(&threads[i], NULL, meet, NULL));
  set_limit(RLIMIT_AS, 1 << 20);
  for (int i = 0; i < kThreads; i++) sem_post(&go);
  for (int i = 0; i < kThreads; i++) join(threads[i]);
}
