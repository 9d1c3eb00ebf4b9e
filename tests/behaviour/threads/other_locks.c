// Barriers, once, read-write locks, semaphores, spin locks and stdio's locks, each held across a sleep.
#include "tests/behaviour/harness.h"

enum { kThreads = 6 };
static pthread_barrier_t barrier;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spinlock;
static sem_t semaphore;
static int counts[5];
static atomic_int leaders;

static void add_slowly(int* count) {
  const int before = *count;
  usleep(200);
  *count = before + 1;
}

static void initialise(void) { add_slowly(&counts[0]); }

static void take_part(long index) {
  CHECK_0(pthread_once(&once, initialise));
  CHECK_EQ(counts[0], 1);
  CHECK_0(pthread_rwlock_rdlock(&rwlock));
  leaders += pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD;
  CHECK_0(pthread_rwlock_unlock(&rwlock));
  CHECK_0(pthread_rwlock_wrlock(&rwlock));
  CHECK_EQ(pthread_rwlock_rdlock(&rwlock), EDEADLK);
  add_slowly(&counts[1]);
  CHECK_0(pthread_rwlock_unlock(&rwlock));
  const struct timespec never = in_ms(CLOCK_REALTIME, kForeverMs);
  CHECK_0(index % 2 ? sem_wait(&semaphore) : sem_timedwait(&semaphore, &never));
  add_slowly(&counts[2]);
  CHECK_0(sem_post(&semaphore));
  CHECK_0(pthread_spin_lock(&spinlock));
  add_slowly(&counts[3]);
  CHECK_0(pthread_spin_unlock(&spinlock));
  flockfile(stdout);
  add_slowly(&counts[4]);
  funlockfile(stdout);
}

int main(void) {
  pthread_barrier_init(&barrier, NULL, kThreads);
  pthread_spin_init(&spinlock, 0);
  sem_init(&semaphore, 0, 1);
  in_parallel(kThreads, take_part);
  CHECK_EQ(leaders, 1);
  for (int i = 1; i < COUNT(counts); i++) CHECK_EQ(counts[i], kThreads);
}
