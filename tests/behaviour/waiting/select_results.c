// select keeps only the ready descriptors in its sets, and writes back the time that was left.
#include "tests/behaviour/harness.h"

int main(void) {
  int ends[2];
  tcp_pair(ends);
  fd_set both, in, out;
  FD_ZERO(&both);
  FD_SET(ends[0], &both);
  FD_SET(ends[1], &both);
  struct timeval left = {0, kShortMs * 1000};
  in = both;
  CHECK_LASTS(kShortMs, CHECK_0(select(FD_SETSIZE, &in, NULL, NULL, &left)));
  CHECK(!left.tv_sec && !left.tv_usec && !FD_ISSET(ends[0], &in));

  left.tv_sec = 100;
  in = both;
  put_later(ends[1]);
  CHECK_EQ(select(FD_SETSIZE, &in, NULL, NULL, &left), 1);
  CHECK(FD_ISSET(ends[0], &in) && !FD_ISSET(ends[1], &in));
  CHECK(left.tv_sec > 50 && left.tv_sec < 100);

  in = out = both;
  CHECK_EQ(select(FD_SETSIZE, &in, &out, NULL, NULL), 3);
  CHECK_FAILS(select(-1, NULL, NULL, NULL, NULL), EINVAL);
  CHECK_FAILS(select(0, NULL, NULL, NULL, &(struct timeval){-1, 0}), EINVAL);
  close(ends[1]);
  CHECK_FAILS(select(FD_SETSIZE, &both, NULL, NULL, NULL), EBADF);
}
