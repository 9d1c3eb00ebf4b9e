// A stack that is used again with a smaller or larger guard has all the room that was asked for.
#include "tests/behaviour/harness.h"

enum { kPage = 4096, kMiB = 1 << 20 };

static void* go_deep(void* result) {
  volatile char room[7600 << 10];
  for (long i = sizeof room - 1; i >= 0; i -= kPage) room[i] = 1;
  return result;
}

static void* stay_shallow(void* result) { return result; }

static void run(size_t stack, size_t guard, void* (*routine)(void*)) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  CHECK_0(pthread_attr_setstacksize(&attributes, stack));
  CHECK_0(pthread_attr_setguardsize(&attributes, guard));
  CHECK_0(pthread_create(&thread, &attributes, routine, &stack));
  CHECK(join(thread) == &stack);
}

static void shrink(void) {
  run(7 * kMiB, kMiB, stay_shallow);
  run(8 * kMiB - kPage, kPage, go_deep);
}

static void grow(void) {
  run(8 * kMiB, kPage, stay_shallow);
  run(4 * kMiB, kMiB, stay_shallow);
  run(39 * kMiB, kPage, stay_shallow);  // Pushes the first out of glibc's cache of 40 MiB.
  run(8 * kMiB, kPage, go_deep);
}

int main(void) {
  CHECK_SUCCEEDS(fork_child(shrink));
  CHECK_SUCCEEDS(fork_child(grow));
}
