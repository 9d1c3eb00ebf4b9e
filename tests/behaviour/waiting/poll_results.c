// poll fills in every entry, skips negative descriptors, and reports closed ones at once.
#include "tests/behaviour/harness.h"

static void test(void) {
  int ends[2], quiet[2];
  tcp_pair(ends);
  CHECK_0(pipe(quiet));
  struct pollfd set[] = {
      {-1, POLLIN, 99}, {quiet[0], POLLIN, 99}, {ends[0], POLLIN, 99}, {ends[0], POLLRDNORM, 99}};
  CHECK_LASTS(kShortMs, CHECK_0(poll(set, 4, kShortMs)));
  CHECK(!set[0].revents && !set[1].revents && !set[2].revents);
  put_later(ends[1]);
  CHECK_GE(poll(set, 4, -1), 1);
  CHECK_EQ(poll(set, 4, -7), 2);
  CHECK(!set[1].revents && set[2].revents == POLLIN && set[3].revents == POLLRDNORM);
  set[2].fd = 900;
  CHECK_EQ(poll(set, 3, -1), 1);
  CHECK_EQ(set[2].revents, POLLNVAL);
  CHECK_LASTS(kShortMs, CHECK_0(poll(NULL, 0, kShortMs)));
  CHECK_FAILS(syscall(SYS_poll, set, INT32_MAX, 1), EINVAL);
}

int main(void) { on_new_and_main_thread(test); }
