// A signalfd reports the process's signals to read, poll and epoll.
#include <sys/epoll.h>
#include <sys/signalfd.h>

#include "tests/behaviour/harness.h"

static void send_signal(void) { CHECK_0(sigqueue(getpid(), SIGTERM, (union sigval){7})); }

static void test(void) {
  const sigset_t set = only(SIGTERM);
  const int fd = CHECK_OK(signalfd(-1, &set, 0)), epoll = epoll_create1(0);
  CHECK_0(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}));
  for (int way = 0; way < 3; way++) {
    const pthread_t sender = later(send_signal);
    if (way == 1) CHECK_EQ(poll_one(fd, POLLIN, -1), 1);
    if (way == 2) CHECK_EQ(epoll_wait(epoll, &(struct epoll_event){0}, 1, -1), 1);
    struct signalfd_siginfo info[2];
    CHECK_EQ(read(fd, info, sizeof info), sizeof *info);
    CHECK(info->ssi_signo == SIGTERM && info->ssi_int == 7);
    CHECK_0(poll_one(fd, POLLIN, 0));
    join(sender);
  }
}

int main(void) {
  mask(SIG_BLOCK, SIGTERM);
  on_new_and_main_thread(test);
}
