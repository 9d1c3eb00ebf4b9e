// A signal that is blocked neither ends a wait nor starts its timeout again, however often it comes.
#include <sys/epoll.h>
#include <sys/select.h>

#include "tests/behaviour/harness.h"

static void time_out(void) {
  int ends[2];
  tcp_pair(ends);
  set_timeout(ends[0], SO_RCVTIMEO, kShortMs);
  const int epoll = CHECK_OK(epoll_create1(0));
  struct epoll_event event;
  CHECK_LASTS(kShortMs, CHECK_0(poll_one(ends[0], POLLIN, kShortMs)));
  CHECK_LASTS(kShortMs, CHECK_0(epoll_wait(epoll, &event, 1, kShortMs)));
  CHECK_LASTS(kShortMs, CHECK_0(syscall(SYS_epoll_pwait2, epoll, &event, 1, &kShort, NULL, 0)));
  CHECK_LASTS(kShortMs, CHECK_0(pselect(0, NULL, NULL, NULL, &kShort, NULL)));
  CHECK_LASTS(kShortLessTickMs, CHECK_FAILS(read_byte(ends[0]), EAGAIN));
}

static void test(void) {
  PESTERED(time_out());
  CHECK(is_pending(SIGUSR1));
}

int main(void) {
  mask(SIG_BLOCK, SIGUSR1);
  on_new_and_main_thread(test);
}
