// The program's own epoll sets keep their level, edge and one-shot rules, and can be polled and changed.
#include <sys/epoll.h>

#include "tests/behaviour/harness.h"

static int set, ends[2];

static void watch(int operation, unsigned flags) {
  CHECK_0(epoll_ctl(set, operation, ends[0], &(struct epoll_event){EPOLLIN | flags, {.u64 = 42}}));
}

static void add(void) { watch(EPOLL_CTL_ADD, 0); }

static int ready(int ms) {
  struct epoll_event events[4];
  const int count = epoll_wait(set, events, 4, ms);
  if (count > 0) CHECK(events->events == EPOLLIN && events->data.u64 == 42);
  return count;
}

int main(void) {
  tcp_pair(ends);
  set = epoll_create1(0);
  CHECK_LASTS(kShortMs, CHECK_0(ready(kShortMs)));
  put(ends[1], "x");
  join(later(add));
  CHECK_EQ(ready(-1), 1);
  CHECK_EQ(ready(-1), 1);
  watch(EPOLL_CTL_DEL, 0);
  later(add);
  CHECK_EQ(ready(-1), 1);

  watch(EPOLL_CTL_MOD, EPOLLET);
  CHECK_EQ(ready(-1), 1);
  CHECK_0(ready(2));
  put_later(ends[1]);
  CHECK_EQ(poll_one(set, POLLIN, -1), 1);
  CHECK_EQ(ready(-1), 1);

  watch(EPOLL_CTL_MOD, EPOLLONESHOT);
  CHECK_EQ(ready(-1), 1);
  put(ends[1], "x");
  CHECK_0(ready(2));
  CHECK_FAILS(syscall(SYS_epoll_wait, set, &(struct epoll_event){0}, 0, -1), EINVAL);
}
