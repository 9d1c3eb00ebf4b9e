// What a thread does to the pages of its stack is gone once glibc has unmapped it.
#include "tests/behaviour/harness.h"

enum { kStack = 64 << 20, kDepth = 1 << 20, kPage = 4096, kWays = 4 };

static char* page_of_own_stack(void) {
  return (char*)((uintptr_t)__builtin_frame_address(0) & -(uintptr_t)kPage) - kDepth;
}

static void* alter(void* way) {
  char* page = page_of_own_stack();
  if ((long)way == 0) CHECK_0(mprotect(page, kPage, PROT_NONE));
  if ((long)way == 1) CHECK_0(munmap(page, kPage));
  if ((long)way == 2) CHECK_OK(mmap(page, kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
  if ((long)way == 3) CHECK_0(madvise(page, kPage, MADV_DONTFORK));
  return NULL;
}

static void* use(void* result) {
  volatile char* page = page_of_own_stack();
  *page = 1;
  const pid_t child = CHECK_OK(fork());
  if (!child) _exit(*page != 1);
  CHECK_SUCCEEDS(child);
  return result;
}

int main(void) {
  pthread_attr_t large;  // Too large for glibc's cache.
  pthread_attr_init(&large);
  pthread_attr_setstacksize(&large, kStack);
  for (long i = 0; i < 2L * kWays; i++) {
    pthread_t thread;
    CHECK_0(pthread_create(&thread, &large, i % 2 ? use : alter, (void*)(i / 2)));
    join(thread);
  }
}
