// Asynchronous cancellation reaches a thread that computes, yields or waits for a mutex.
#include "tests/behaviour/harness.h"

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static atomic_int stage;

static void set_stage(void* value) { stage = (long)value; }

static void victim(long way) {
  block_all_signals();
  pthread_cleanup_push(set_stage, (void*)2);
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
  for (stage = 1; stage;) {
    if (way == 1) sched_yield();
    if (way == 2) pthread_mutex_lock(&held);
  }
  pthread_cleanup_pop(0);
}

int main(void) {
  pthread_mutex_lock(&held);
  for (int way = 0; way < 3; way++) {
    const pthread_t thread = spawn_with(victim, way);
    AWAIT(stage == 1);
    CHECK_0(pthread_cancel(thread));
    CHECK(join(thread) == PTHREAD_CANCELED);
    CHECK_EQ(stage, 2);
  }
}
