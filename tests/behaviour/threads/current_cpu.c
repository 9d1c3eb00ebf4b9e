// sched_getcpu reads the thread's rseq area if it has one, which must then follow the thread.
#include "tests/behaviour/harness.h"

static void test(long index) {
  for (int i = 0; i < 20; i++) {
    unsigned actual;
    usleep(50 * index);
    AWAIT(!syscall(SYS_getcpu, &actual, NULL, NULL) && (int)actual == sched_getcpu());
  }
}

int main(void) {
  in_parallel(8, test);
  test(1);
}
