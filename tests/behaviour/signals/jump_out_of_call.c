// The old timeout idiom: siglongjmp from a handler abandons a blocked call, and leaves no waiter behind.
#include <setjmp.h>
#include <sys/file.h>

#include "tests/behaviour/harness.h"

static sigjmp_buf escape;
static int ends[2], word;

HANDLER(leave) { siglongjmp(escape, 1); }

static void interrupt(long thread) {
  settle();
  CHECK_0(pthread_kill(thread, SIGALRM));
}

static void abandon(int way) {
  if (sigsetjmp(escape, 1)) return;
  spawn_with(interrupt, pthread_self());
  mask(SIG_UNBLOCK, SIGALRM);
  if (way == 0) read_byte(ends[0]);
  if (way == 1) poll_one(ends[0], POLLIN, kForeverMs);
  if (way == 2)
    for (;;) sleep_ms(12);  // Leaves a timer that is about to expire.
  if (way == 3) futex(&word, FUTEX_WAIT_PRIVATE, 0, NULL);
  if (way == 4) flock(open("lock", O_RDONLY), LOCK_EX);
  CHECK_EQ(way, -1);
}

static void test(void) {
  tcp_pair(ends);
  for (int way = 0; way < 5; way++) {
    abandon(way);
    CHECK(is_blocked(SIGALRM));
    CHECK_0(futex(&word, FUTEX_WAKE_PRIVATE, 1, NULL));
    CHECK_READ_WAITS(ends[0], ends[1]);
  }
  close(ends[0]);
  CHECK_READS(ends[1], "");
}

int main(void) {
  handle(SIGALRM, leave, 0);
  mask(SIG_BLOCK, SIGALRM);
  CHECK_0(flock(creat("lock", 0600), LOCK_EX));
  on_new_and_main_thread(test);
}
