// The kernel hands a contended priority-inheriting mutex over by its owner's thread id.
#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/mutexes.h"

static pthread_mutex_t mutex;
static long total;

static void add(long index) { add_under(&mutex, &total, 100 + index); }

static void stranger(void) {
  const struct timespec deadline = in_ms(CLOCK_REALTIME, 5);
  CHECK_EQ(pthread_mutex_trylock(&mutex), EBUSY);
  CHECK_EQ(pthread_mutex_timedlock(&mutex, &deadline), ETIMEDOUT);
  CHECK_EQ(pthread_mutex_unlock(&mutex), EPERM);
}

static void hold(void) {
  CHECK_0(pthread_mutex_lock(&mutex));
  join(spawn(stranger));
  CHECK_0(pthread_mutex_unlock(&mutex));
}

int main(void) {
  start_runtime();
  init_mutex(&mutex, kInherit);
  in_parallel(4, add);
  CHECK_EQ(total, 406);
  on_new_and_main_thread(hold);
}
