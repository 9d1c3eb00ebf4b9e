// The highest numbers that the limit allows work, also after the program raises it.
#include "tests/behaviour/harness.h"

int main(void) {
  struct rlimit limit;
  CHECK_0(getrlimit(RLIMIT_NOFILE, &limit));
  set_limit(RLIMIT_NOFILE, 256);
  int ends[2];
  tcp_pair(ends);
  const int tops[] = {256, limit.rlim_max < 200000 ? limit.rlim_max : 200000};
  for (int i = 0; i < COUNT(tops); i++) {
    set_limit(RLIMIT_NOFILE, tops[i]);
    CHECK_EQ(dup2(ends[0], tops[i] - 1), tops[i] - 1);
    CHECK_READ_WAITS(tops[i] - 1, ends[1]);
    CHECK_FAILS(dup2(ends[0], tops[i]), EBADF);
  }
}
