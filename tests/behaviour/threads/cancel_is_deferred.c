// A request waits while cancellation is off or the thread wants a mutex, and acts even when a read is ready.
#include "tests/behaviour/harness.h"

static int ends[2];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_int stage;

static void victim(void) {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
  stage = 1;
  CHECK_EQ(read_byte(ends[0]), 1);
  pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
  CHECK_0(pthread_mutex_lock(&mutex));
  stage = 2;
  read_byte(ends[0]);
  stage = 3;
}

int main(void) {
  unix_pair(ends);
  pthread_mutex_lock(&mutex);
  const pthread_t thread = spawn_blocked(victim);
  AWAIT(stage == 1);
  CHECK_0(pthread_cancel(thread));
  settle();
  put(ends[1], "ab");
  settle();
  pthread_mutex_unlock(&mutex);
  CHECK(join(thread) == PTHREAD_CANCELED);
  CHECK_EQ(stage, 2);
  CHECK_READS(ends[0], "b");
}
