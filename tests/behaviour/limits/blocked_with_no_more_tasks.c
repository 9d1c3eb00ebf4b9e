// Threads that exist go on when the kernel gives no more tasks, whatever they block in.
#include <sys/file.h>
#include <sys/sem.h>

#include "tests/behaviour/harness.h"

enum { kThreads = 12 };
static sem_t go;
static int files[kThreads], semaphores;
static pthread_barrier_t* shared_barrier;
static atomic_int spinners;

static void block_in_every_way(long index) {
  CHECK_0(sem_wait(&go));
  CHECK_0(flock(files[index], LOCK_EX));
  sleep_ms(1);
  CHECK_0(flock(files[index], LOCK_UN));
  CHECK_LE(pthread_barrier_wait(shared_barrier), 0);
  CHECK_0(semop(semaphores, &(struct sembuf){0, -1, 0}, 1));
  CHECK_0(semop(semaphores, &(struct sembuf){0, 0, 0}, 1));
  for (++spinners; spinners < kThreads;) {
  }
}

int main(void) {
  for (int i = 0; i < kThreads; i++) files[i] = CHECK_OK(open("lock", O_RDONLY | O_CREAT, 0644));
  if (!geteuid() && setuid(65534)) skip("root has no limit on tasks");
  pthread_barrierattr_t attributes;
  pthread_barrierattr_init(&attributes);
  pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  shared_barrier = shared_memory(sizeof *shared_barrier);
  pthread_barrier_init(shared_barrier, &attributes, kThreads);
  semaphores = CHECK_OK(semget(IPC_PRIVATE, 1, 0600));
  CHECK_0(semctl(semaphores, 0, SETVAL, kThreads));
  sem_init(&go, 0, 0);
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; i++) threads[i] = spawn_with(block_in_every_way, i);
  set_limit(RLIMIT_NPROC, 1);
  for (int i = 0; i < kThreads; i++) sem_post(&go);
  for (int i = 0; i < kThreads; i++) join(threads[i]);
  CHECK_0(semctl(semaphores, 0, IPC_RMID));
}
