// More threads wait for a file lock than there are loops, and each gets its turn.
#include <sys/file.h>

#include "tests/behaviour/harness.h"

enum { kThreads = 40 };
static atomic_int begun;
static int served;

static void queue_up(void) {
  const int fd = CHECK_OK(open("lock", O_RDONLY));
  ++begun;
  CHECK_0(flock(fd, LOCK_EX));
  const int before = served;
  usleep(100);
  served = before + 1;
  close(fd);
}

int main(void) {
  const int holder = CHECK_OK(creat("lock", 0600));
  CHECK_0(flock(holder, LOCK_EX));
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; i++) threads[i] = spawn(queue_up);
  AWAIT(begun == kThreads);
  settle();
  close(holder);
  for (int i = 0; i < kThreads; i++) join(threads[i]);
  CHECK_EQ(served, kThreads);
}
