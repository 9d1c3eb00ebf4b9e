// Kernel threads that have forked go once their children have.
#include "tests/behaviour/harness.h"

enum { kThreads = 16, kFew = 6 };
static int hold[2];
static atomic_int forked;
static pthread_barrier_t all_reaped;

static void wait_for_release(void) { _exit(read_byte(hold[0]) != 1); }

static void fork_twice(long unused) {
  (void)unused;
  for (int round = 1; round <= 2; round++) {
    const pid_t child = fork_child(wait_for_release);
    if (++forked == round * kThreads) CHECK_EQ(write(hold[1], (char[kThreads]){0}, kThreads), kThreads);
    CHECK_SUCCEEDS(child);
    pthread_barrier_wait(&all_reaped);
  }
}

int main(void) {
  CHECK_0(pipe(hold));
  CHECK_0(pthread_barrier_init(&all_reaped, NULL, kThreads));
  in_parallel(kThreads, fork_twice);
  AWAIT(status_field("/proc/self/status", "Threads") <= kFew);
}
