// The smallest stack that glibc allows is enough to wait, and to be pre-empted, with 4 KiB in use.
#include "tests/behaviour/harness.h"

static int ends[2];
static atomic_int stage;

static void* work(void* result) {
  volatile char used[4096];
  for (int i = 0; i < COUNT(used); i++) used[i] = i;
  CHECK_EQ(poll_one(ends[0], POLLIN, -1), 1);
  CHECK_EQ(read_byte(ends[0]), 1);
  sleep_ms(1);
  CHECK_0(select(0, NULL, NULL, NULL, &(struct timeval){0, 100}));
  for (stage = 1; stage == 1;) {
  }
  for (int i = 0; i < COUNT(used); i++) CHECK_EQ(used[i], (char)i);
  return result;
}

int main(void) {
  unix_pair(ends);
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  CHECK_0(pthread_attr_setstacksize(&attributes, 16384));
  CHECK_0(pthread_create(&thread, &attributes, work, ends));
  settle_and_put(ends[1]);
  AWAIT(stage == 1);
  stage = 2;
  CHECK(join(thread) == ends);
}
