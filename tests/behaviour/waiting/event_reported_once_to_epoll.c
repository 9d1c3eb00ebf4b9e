// A file that reports a change to one poll only does so to the program's epoll_wait, whenever it was added.
#include <sys/epoll.h>

#include "tests/behaviour/harness.h"

static int set;

static void waiter(void) { CHECK_EQ(epoll_wait(set, &(struct epoll_event){0}, 1, 10000), 1); }

static void add_file(void) {
  const int fd = CHECK_OK(open("/proc/sys/kernel/hostname", O_RDONLY));
  CHECK_0(epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLPRI}));
}

static void test(bool adds_first) {
  set = CHECK_OK(epoll_create1(0));
  if (adds_first) add_file();
  const pthread_t thread = spawn_blocked(waiter);
  if (!adds_first) add_file();
  settle();
  CHECK_0(sethostname("renamed", 7));
  join(thread);
}

static void added_before_first_thread(void) { test(true); }

int main(void) {
  if (unshare(CLONE_NEWUSER | CLONE_NEWUTS) || sethostname("named", 5))
    skip("needs a UTS namespace of its own");
  CHECK_SUCCEEDS(fork_child(added_before_first_thread));
  test(false);
}
