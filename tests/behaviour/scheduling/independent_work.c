// Pairs of threads pass a turn back and forth with timed waits, and share nothing with other pairs.
#include "tests/behaviour/harness.h"

enum { kPairs = 128, kRounds = 1000 };

static struct {
  _Alignas(128) sem_t turn[2];
  long passes;
} pairs[kPairs];

static void play(long index) {
  const long side = index % 2;
  const struct timespec deadline = in_ms(CLOCK_REALTIME, kForeverMs);
  for (int round = 0; round < kRounds; round++) {
    CHECK_0(sem_timedwait(&pairs[index / 2].turn[side], &deadline));
    CHECK_EQ(pairs[index / 2].passes++, 2 * round + side);
    CHECK_0(sem_post(&pairs[index / 2].turn[!side]));
  }
}

int main(void) {
  for (int i = 0; i < 2 * kPairs; i++) CHECK_0(sem_init(&pairs[i / 2].turn[i % 2], 0, i % 2 == 0));
  in_parallel(2 * kPairs, play);
}
