// With the address space full, pthread_create and mmap fail, and existing threads go on.
#include "tests/behaviour/harness.h"

static int ends[2];

static void echo(void) {
  while (read_byte(ends[1]) == 1) put(ends[1], "y");
}

static void* stay(void* result) {
  block_forever();
  return result;
}

int main(void) {
  tcp_pair(ends);
  const pthread_t thread = spawn_blocked(echo);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 64 << 10);
  struct rlimit usual;
  getrlimit(RLIMIT_AS, &usual);
  set_limit(RLIMIT_AS, (status_field("/proc/self/status", "VmSize") + 4096) << 10);
  int error, made = 0;
  for (pthread_t extra; !(error = pthread_create(&extra, &small, stay, NULL));) CHECK_LE(++made, 5000);
  CHECK_EQ(error, EAGAIN);
  while (mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {
  }
  CHECK_EQ(errno, ENOMEM);
  for (int i = 0; i < 3; i++) {
    settle();
    put(ends[0], "x");
    CHECK_READS(dup2(ends[0], 900 + i), "y");
  }
  set_limit(RLIMIT_AS, usual.rlim_cur);
  start_runtime();
  shutdown(ends[0], SHUT_WR);
  join(thread);
}
