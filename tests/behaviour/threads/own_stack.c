// A stack that the program supplied is the one used, and may be unmapped as soon as join returns.
#include "tests/behaviour/harness.h"

enum { kSize = 64 << 10 };

static void* check_stack(void* stack) {
  pthread_attr_t attributes;
  void* base;
  size_t size;
  CHECK_0(pthread_getattr_np(pthread_self(), &attributes));
  CHECK_0(pthread_attr_getstack(&attributes, &base, &size));
  CHECK(base == stack && size == kSize);
  CHECK_LE((uintptr_t)&size - (uintptr_t)stack, kSize);
  return NULL;
}

static void churn(long index) {
  for (int i = 0; i < 100 + index; i++) {
    void* stack = mmap(NULL, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, kSize);
    CHECK_0(pthread_create(&thread, &attributes, check_stack, stack));
    if (i % 2)
      join(thread);
    else
      while (pthread_tryjoin_np(thread, NULL)) sched_yield();
    CHECK_0(munmap(stack, kSize));
  }
}

int main(void) { in_parallel(2, churn); }
