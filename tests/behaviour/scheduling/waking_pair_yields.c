// Two threads that keep waking each other do not starve timers and sockets.
#include "tests/behaviour/harness.h"

static sem_t turns[2];

static void bounce(long side) {
  for (;;) {
    CHECK_0(sem_post(&turns[!side]));
    CHECK_0(sem_wait(&turns[side]));
  }
}

int main(void) {
  int ends[2];
  for (int side = 0; side < 2; side++) sem_init(&turns[side], 0, 0);
  for (int side = 0; side < 4; side++) spawn_with(bounce, side % 2);
  tcp_pair(ends);
  for (int i = 0; i < 3; i++) CHECK_READ_WAITS(ends[0], ends[1]);
}
