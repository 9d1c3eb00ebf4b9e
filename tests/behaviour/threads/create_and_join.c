// Threads return values, make threads, join each other, and leave stacks that are reused at once.
#include "tests/behaviour/harness.h"

static atomic_int detached_done;

static void* count_down(void* depth) {
  if (!depth) pthread_exit(NULL);
  pthread_t child;
  CHECK_0(pthread_create(&child, NULL, count_down, (char*)depth - 1));
  return (char*)join(child) + 2;
}

static void finish(void) { ++detached_done; }

static void churn(long index) {
  for (int i = 0; i < 100; i++) {
    const pthread_t thread = spawn(finish);
    CHECK_0((i + index) % 2 ? pthread_detach(thread) : pthread_join(thread, NULL));
  }
}

int main(void) {
  CHECK_EQ(count_down((void*)20), 40);
  in_parallel(4, churn);
  AWAIT(detached_done == 400);
  const pthread_t sleeper = spawn(block_forever);
  CHECK_EQ(pthread_tryjoin_np(sleeper, NULL), EBUSY);
  const struct timespec deadline = in_ms(CLOCK_REALTIME, kShortMs);
  CHECK_EQ(pthread_timedjoin_np(sleeper, NULL, &deadline), ETIMEDOUT);
  CHECK_EQ(pthread_join(pthread_self(), NULL), EDEADLK);
}
