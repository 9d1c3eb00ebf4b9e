// What a wait does when its mask admits a signal that is already pending.
#include <sys/epoll.h>

#include "tests/behaviour/harness.h"

static void test(void) {
  const sigset_t open = only(SIGUSR2);
  const struct timespec none = {0}, invalid = {0, -1};
  int ends[2];
  CHECK_0(pipe(ends));
  fd_set in;
  FD_ZERO(&in);
  FD_SET(ends[0], &in);
  struct pollfd entry = {ends[0], POLLIN, 0};
  mask(SIG_BLOCK, SIGUSR1);

  raise(SIGUSR1);
  CHECK_FAILS(pselect(FD_SETSIZE, &in, NULL, NULL, &kForever, &open), EINTR);
  CHECK(FD_ISSET(ends[0], &in));
  raise(SIGUSR1);
  CHECK_FAILS(pselect(FD_SETSIZE, &in, NULL, NULL, &none, &open), EINTR);
  CHECK(FD_ISSET(ends[0], &in));
  raise(SIGUSR1);
  CHECK_FAILS(ppoll(&entry, 1, &none, &open), EINTR);
  CHECK_EQ(signals_seen, 3);

  // None of these takes the signal.
  raise(SIGUSR1);
  struct epoll_event event;
  const int set = CHECK_OK(epoll_create1(0));
  CHECK_0(epoll_pwait(set, &event, 1, 0, &open));
  CHECK_0(syscall(SYS_epoll_pwait2, set, &event, 1, &none, &open, sizeof(long)));
  CHECK_FAILS(ppoll(&entry, 1, &invalid, &open), EINVAL);
  put(ends[1], "x");
  CHECK_EQ(pselect(FD_SETSIZE, &in, NULL, NULL, NULL, &open), 1);
  CHECK_EQ(ppoll(&entry, 1, NULL, &open), 1);
  CHECK(signals_seen == 3 && is_pending(SIGUSR1));
}

int main(void) {
  handle(SIGUSR1, record_signal, 0);
  join(spawn(test));
}
