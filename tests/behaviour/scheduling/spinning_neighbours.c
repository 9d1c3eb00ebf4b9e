// Threads that spin on each other all make progress, even with every signal blocked.
#include "tests/behaviour/harness.h"

enum { kThreads = 4, kRounds = 3 };
static atomic_int turn;

static void take_turns(long index) {
  if (index % 2)
    block_all_signals();
  else
    CHECK_0(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(long){-1}, NULL, 8));
  for (int round = 0; round < kRounds; round++) {
    while (turn % kThreads != index) {
    }
    ++turn;
  }
}

int main(void) {
  in_parallel(kThreads, take_turns);
  CHECK_EQ(turn, kThreads * kRounds);
}
