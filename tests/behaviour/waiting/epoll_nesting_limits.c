// Waiting on epoll sets uses up neither the paths to a file nor the depth that the kernel allows.
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "tests/behaviour/harness.h"

enum { kSets = 510, kDepth = 5 };

static int add(int set, int fd) {
  return epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}
static int wait_on(int set, int ms) { return epoll_wait(set, &(struct epoll_event){0}, 1, ms); }

static void many_paths(void) {
  start_runtime();
  const int event = CHECK_OK(eventfd(0, 0));
  for (int i = 0; i < kSets; i++) {
    const int set = CHECK_OK(epoll_create1(0));
    CHECK_0(epoll_pwait2(set, &(struct epoll_event){0}, 1, &(struct timespec){0, 1000}, NULL));
    CHECK_0(add(set, event));
  }
}

static int outermost;
static void awaits_event(void) { CHECK_EQ(wait_on(outermost, kForeverMs), 1); }

static void deep_chain(void) {
  int set = outermost = CHECK_OK(epoll_create1(0));
  const pthread_t waiter = spawn_blocked(awaits_event);
  CHECK_FAILS(add(set, set), EINVAL);
  for (int i = 1; i < kDepth; i++) {
    const int inner = CHECK_OK(epoll_create1(0));
    CHECK_0(add(set, inner));
    set = inner;
  }
  CHECK_0(add(set, CHECK_OK(eventfd(1, 0))));
  join(waiter);
}

int main(void) {
  CHECK_SUCCEEDS(fork_child(many_paths));
  CHECK_SUCCEEDS(fork_child(deep_chain));
}
