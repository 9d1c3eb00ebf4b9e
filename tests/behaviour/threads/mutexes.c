// Each type of mutex excludes, also when its holder sleeps, and knows its owner.
#include "tests/behaviour/harness.h"

static pthread_mutex_t mutex;
static long total;

static void add(long index) {
  for (int i = 0; i < 500; i++) {
    CHECK_0(pthread_mutex_lock(&mutex));
    const long before = total;
    if (i % 100 == index) usleep(50);
    total = before + 1;
    CHECK_0(pthread_mutex_unlock(&mutex));
  }
}

static void stranger(long type) {
  CHECK_EQ(pthread_mutex_trylock(&mutex), EBUSY);
  const struct timespec deadline = in_ms(CLOCK_REALTIME, 3);
  CHECK_EQ(pthread_mutex_timedlock(&mutex, &deadline), ETIMEDOUT);
  if (type == PTHREAD_MUTEX_RECURSIVE || type == PTHREAD_MUTEX_ERRORCHECK)
    CHECK_EQ(pthread_mutex_unlock(&mutex), EPERM);
}

int main(void) {
  for (int type = PTHREAD_MUTEX_NORMAL; type <= PTHREAD_MUTEX_ADAPTIVE_NP; type++) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    CHECK_0(pthread_mutexattr_settype(&attributes, type));
    CHECK_0(pthread_mutex_init(&mutex, &attributes));
    total = 0;
    in_parallel(8, add);
    CHECK_EQ(total, 4000);
    CHECK_0(pthread_mutex_lock(&mutex));
    if (type == PTHREAD_MUTEX_ERRORCHECK) CHECK_EQ(pthread_mutex_lock(&mutex), EDEADLK);
    if (type == PTHREAD_MUTEX_RECURSIVE) CHECK_0(pthread_mutex_lock(&mutex));
    join(spawn_with(stranger, type));
  }
}
