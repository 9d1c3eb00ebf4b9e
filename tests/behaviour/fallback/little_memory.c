// A program whose limit leaves room for its own needs and little more gets all of it.
#include "tests/behaviour/harness.h"

static void* wait_forever(void* unused) {
  block_forever();
  return unused;
}

int main(void) {
  const char* kind = getenv("RESOURCE") ?: "data";
  if (!strcmp(kind, "data")) set_limit(RLIMIT_DATA, 6 << 20);
  if (!strcmp(kind, "space"))
    set_limit(RLIMIT_AS, (status_field("/proc/self/status", "VmSize") << 10) + (6 << 20));
  if (!strcmp(kind, "locked")) {
    if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){6 << 20, 6 << 20})) skip("may not lock memory");
    if (geteuid() == 0) CHECK_0(setuid(65534));
    CHECK_0(mlockall(MCL_FUTURE));
  }
  pthread_attr_t small;
  CHECK_0(pthread_attr_init(&small));
  CHECK_0(pthread_attr_setstacksize(&small, 64 << 10));
  CHECK_0(pthread_create(&(pthread_t){0}, &small, wait_forever, NULL));
  CHECK_OK(mmap(NULL, 5 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}
