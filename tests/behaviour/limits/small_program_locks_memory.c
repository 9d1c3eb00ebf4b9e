// A small program can lock all its memory under the usual RLIMIT_MEMLOCK, and start threads afterwards.
#include "tests/behaviour/harness.h"

static void* wait_forever(void* unused) {
  block_forever();
  return unused;
}

int main(void) {
  if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, 8 << 20})) skip("may not lock memory");
  if (geteuid() == 0) CHECK_0(setuid(65534));
  pthread_attr_t small;
  CHECK_0(pthread_attr_init(&small));
  CHECK_0(pthread_attr_setstacksize(&small, 64 << 10));
  CHECK_0(pthread_create(&(pthread_t){0}, &small, wait_forever, NULL));
  CHECK_0(mlockall(MCL_CURRENT | MCL_FUTURE));
  CHECK_0(pthread_create(&(pthread_t){0}, &small, wait_forever, NULL));
  const long locked = status_field("/proc/self/status", "VmLck");
  CHECK_OK(mmap(NULL, 64 << 10, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  CHECK(locked > 0 && status_field("/proc/self/status", "VmLck") >= locked + 64);
}
