// The child has one thread: its parent's readers, sleepers and runnable threads do not run there.
#include "tests/behaviour/harness.h"

static int ends[2];
static atomic_long activity;

static void reader(void) { CHECK_READS(ends[0], "parent's"); }

static void be_active(long sleepy) {
  for (;; ++activity) sleepy ? usleep(500) : sched_yield();
}

static void child(void) {
  const long before = activity;
  CHECK_EQ(gettid(), getpid());
  CHECK_EQ(count_entries("/proc/self/task"), 1);
  CHECK(is_blocked(SIGUSR1) && !is_pending(SIGUSR1));
  close(ends[0]);  // Must not disturb the parent's wait on it.
  sleep_ms(kShortMs);
  CHECK_EQ(activity, before);
}

static void test(void) {
  mask(SIG_BLOCK, SIGUSR1);
  raise(SIGUSR1);
  const pthread_t thread = spawn_blocked(reader);
  CHECK_SUCCEEDS(fork_child(child));
  put(ends[1], "parent's");
  join(thread);
}

int main(void) {
  tcp_pair(ends);
  for (int sleepy = 0; sleepy < 2; sleepy++) spawn_with(be_active, sleepy);
  on_new_and_main_thread(test);
}
