// ppoll, pselect and epoll_pwait swap the signal mask for just as long as they wait.
#include <sys/epoll.h>

#include "tests/behaviour/harness.h"

static int wait_with(int way, const sigset_t* set, struct timespec time) {
  struct epoll_event event;
  if (way == 0) return ppoll(NULL, 0, &time, set);
  if (way == 1) return pselect(0, NULL, NULL, NULL, &time, set);
  return epoll_pwait(epoll_create1(0), &event, 1, time.tv_sec * 1000 + time.tv_nsec / 1000000, set);
}

static void test(void) {
  const sigset_t open = only(SIGUSR2), closed = only(SIGUSR1);
  for (int way = 0; way < 3; way++) {
    PESTERED(CHECK_LASTS(kShortMs, CHECK_0(wait_with(way, &closed, kShort))));
    CHECK(!is_blocked(SIGUSR1));

    mask(SIG_BLOCK, SIGUSR1);
    signals_seen = 0;
    raise(SIGUSR1);
    CHECK_FAILS(wait_with(way, &open, kForever), EINTR);
    CHECK_EQ(signals_seen, 1);
    PESTERED(CHECK_FAILS(wait_with(way, &open, kForever), EINTR));
    CHECK(is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
    mask(SIG_UNBLOCK, SIGUSR1);
  }
}

int main(void) {
  handle(SIGUSR1, record_signal, SA_RESTART);
  join(spawn(test));
}
