// The stacks of threads that have ended take nothing from RLIMIT_AS.
#include "tests/behaviour/harness.h"

enum { kStack = 256 << 20, kWanted = 200 << 20 };

static void* end_at_once(void* result) { return result; }

static void use_large_stack(void) {
  pthread_attr_t large;
  pthread_attr_init(&large);
  pthread_attr_setstacksize(&large, kStack);
  pthread_t thread;
  CHECK_0(pthread_create(&thread, &large, end_at_once, NULL));
  join(thread);
}

int main(void) {
  start_runtime();
  void* page = forbidden_page();
  set_limit(RLIMIT_AS, (status_field("/proc/self/status", "VmSize") << 10) + kStack + (32 << 20));
  use_large_stack();
  CHECK_0(munmap((void*)CHECK_OK(mremap(page, 4096, kWanted, MREMAP_MAYMOVE)), kWanted));
  use_large_stack();
  CHECK_OK(sbrk(kWanted));
}
