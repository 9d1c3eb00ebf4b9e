// When the kernel will give no more tasks, fork fails, and pthread_create either works or says EAGAIN.
#include <sys/file.h>

#include "tests/behaviour/harness.h"

static int ends[2];

static void echo(void) {
  while (read_byte(ends[1]) == 1) put(ends[1], "y");
}

static void* nap(void* result) {
  settle();
  CHECK_0(fsync(CHECK_OK(memfd_create("file", 0))));
  return result;
}

int main(void) {
  if (!geteuid() && setuid(65534)) skip("root has no limit on tasks");
  tcp_pair(ends);
  const pthread_t thread = spawn_blocked(echo);
  set_limit(RLIMIT_NPROC, 1);
  CHECK_FAILS(fork(), EAGAIN);
  pthread_t extra[20];
  int made = 0, error = 0;
  while (made < COUNT(extra) && !(error = pthread_create(&extra[made], NULL, nap, NULL))) made++;
  CHECK(!error || error == EAGAIN);
  put(ends[0], "x");
  CHECK_READS(ends[0], "y");
  while (made--) join(extra[made]);
  shutdown(ends[0], SHUT_WR);
  join(thread);
}
