// A poll that finds a descriptor ready leaves alone the pending signals that its mask admits.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

#include "tests/behaviour/harness.h"

static const sigset_t kNone;
static int ends[2], epoll;

static void poll_in_every_way(void) {
  CHECK_EQ(ppoll(&(struct pollfd){ends[1], POLLOUT, 0}, 1, NULL, &kNone), 1);
  fd_set set = {0};
  FD_SET(ends[1], &set);
  CHECK_EQ(pselect(ends[1] + 1, NULL, &set, NULL, NULL, &kNone), 1);
  CHECK_EQ(epoll_pwait(epoll, &(struct epoll_event){0}, 1, -1, &kNone), 1);
}

static void check_pending_once(int number) {
  const sigset_t set = only(number);
  const int fd = CHECK_OK(signalfd(-1, &set, SFD_NONBLOCK));
  struct signalfd_siginfo infos[2];
  CHECK_EQ(read(fd, infos, sizeof infos), sizeof *infos);
  CHECK_0(close(fd));
}

static void test_timer(int number) {
  timer_t timer;
  handle(number, record_signal, 0);
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
  CHECK_0(timer_create(CLOCK_MONOTONIC, &event, &timer));
  CHECK_0(timer_settime(timer, 0, &(struct itimerspec){{0, 500000}, {0, 500000}}, NULL));
  for (int i = 0; i < 10; i++) {
    AWAIT(is_pending(number));
    sleep_ms(1);
    poll_in_every_way();
  }
  CHECK_0(signals_seen);
  CHECK_0(timer_delete(timer));
  // Linux drops a deleted timer's signal from 6.13 on.
  const int result = ppoll(NULL, 0, &kShort, &kNone);
  CHECK_EQ(signals_seen, result < 0);
  mask(SIG_UNBLOCK, number);
  CHECK_EQ(signals_seen, result < 0);
  signals_seen = 0;
}

static void die_once_nothing_is_ready(void) {
  start_runtime();
  CHECK_0(kill(getpid(), SIGTERM));
  ppoll(NULL, 0, NULL, &kNone);
}

int main(void) {
  block_all_signals();
  start_runtime();
  CHECK_0(pipe(ends));
  epoll = CHECK_OK(epoll_create1(0));
  CHECK_0(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[1], &(struct epoll_event){.events = EPOLLOUT}));
  const int without_handler[] = {SIGCHLD, SIGTERM, SIGQUIT, SIGRTMIN + 1};
  for (int i = 0; i < 25 * COUNT(without_handler); i++) {
    const int number = without_handler[i % COUNT(without_handler)];
    CHECK_0(kill(getpid(), number));
    poll_in_every_way();
    check_pending_once(number);
  }
  test_timer(SIGRTMIN);
  test_timer(SIGUSR1);

  CHECK_0(kill(getpid(), SIGWINCH));
  CHECK_LASTS(kShortMs, CHECK_0(ppoll(NULL, 0, &kShort, &kNone)));
  CHECK(!is_pending(SIGWINCH));
  CHECK_DIES_OF(fork_child(die_once_nothing_is_ready), SIGTERM);
}
