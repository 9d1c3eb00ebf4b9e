// No signal or broadcast is lost, also when waits keep timing out.
#include "tests/behaviour/harness.h"

enum { kPairs = 4, kItems = 500 };
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER, emptied = PTHREAD_COND_INITIALIZER;
static long slot, total;

static void produce(long item) {
  while (slot) {
    const struct timespec soon = in_ms(CLOCK_MONOTONIC, 0);
    if (item % 8)
      CHECK_0(pthread_cond_wait(&emptied, &mutex));
    else
      pthread_cond_clockwait(&emptied, &mutex, CLOCK_MONOTONIC, &soon);
  }
  slot = item;
  pthread_cond_signal(&filled);
}

static void consume(void) {
  while (!slot) CHECK_0(pthread_cond_wait(&filled, &mutex));
  total += slot;
  slot = 0;
  pthread_cond_broadcast(&emptied);
}

static void take_part(long index) {
  for (int item = 1; item <= kItems; item++) {
    pthread_mutex_lock(&mutex);
    index % 2 ? produce(item) : consume();
    pthread_mutex_unlock(&mutex);
  }
}

int main(void) {
  in_parallel(2 * kPairs, take_part);
  CHECK_EQ(total, kPairs * kItems * (kItems + 1) / 2);
  pthread_mutex_lock(&mutex);
  const struct timespec deadline = in_ms(CLOCK_REALTIME, kShortMs);
  CHECK_EQ(pthread_cond_timedwait(&filled, &mutex, &deadline), ETIMEDOUT);
  CHECK_GE(clock_us(CLOCK_REALTIME), deadline.tv_sec * 1000000 + deadline.tv_nsec / 1000);
  CHECK_EQ(pthread_mutex_trylock(&mutex), EBUSY);
}
