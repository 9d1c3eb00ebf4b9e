// thrd_create does not pass through pthread_create, and starts the runtime all the same.
#include <threads.h>

#include "tests/behaviour/harness.h"

static mtx_t mutex;

static int take_lock(void* result) {
  CHECK_EQ(mtx_lock(&mutex), thrd_success);
  CHECK_0(thrd_sleep(&kShort, NULL));
  CHECK_EQ(mtx_unlock(&mutex), thrd_success);
  return (long)result;
}

int main(void) {
  mtx_init(&mutex, mtx_plain);
  thrd_t thread;
  int result;
  CHECK_EQ(thrd_create(&thread, take_lock, (void*)7), thrd_success);
  take_lock(NULL);
  CHECK_EQ(thrd_join(thread, &result), thrd_success);
  CHECK_EQ(result, 7);
}
