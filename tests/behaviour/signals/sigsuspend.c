// Two threads pass a signal to and fro with sigsuspend, as stop-the-world collectors do. None is lost.
#include "tests/behaviour/harness.h"

static pthread_t players[2];
static __thread volatile int received;

HANDLER(count) { received++; }

static void play(long side) {
  const sigset_t open = only(SIGUSR2);
  for (int i = 1; i <= 500; i++) {
    if (side == 0) CHECK_0(pthread_kill(players[1], SIGUSR1));
    CHECK_FAILS(sigsuspend(&open), EINTR);
    CHECK_EQ(received, i);
    CHECK(is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
    if (side == 1) CHECK_0(pthread_kill(players[0], SIGUSR1));
  }
}

int main(void) {
  handle(SIGUSR1, count, SA_RESTART);
  mask(SIG_BLOCK, SIGUSR1);
  players[0] = pthread_self();
  players[1] = spawn_with(play, 1);
  play(0);
  join(players[1]);
}
