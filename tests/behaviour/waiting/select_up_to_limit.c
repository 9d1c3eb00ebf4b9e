// select(getdtablesize(), ...) touches no more than an fd_set, until the program has higher descriptors.
#include "tests/behaviour/harness.h"

enum { kLimit = 4000, kHigh = 3000 };
static int ends[2];

static void select_with_one_set(void) {
  const sigset_t set = only(SIGUSR1);
  for (int way = 0; way < 2; way++) {
    fd_set sets[4];
    memset(sets, 0xff, sizeof sets);
    FD_ZERO(sets);
    FD_SET(ends[0], sets);
    CHECK_EQ(way ? pselect(kLimit, sets, NULL, NULL, NULL, &set) : select(kLimit, sets, NULL, NULL, NULL), 1);
    CHECK(FD_ISSET(ends[0], sets) && FD_ISSET(0, &sets[1]) && FD_ISSET(FD_SETSIZE - 1, &sets[3]));
  }
}

int main(void) {
  struct rlimit limit;
  CHECK_0(getrlimit(RLIMIT_NOFILE, &limit));
  if (limit.rlim_max < kLimit) skip("the limit on descriptors is low");
  set_limit(RLIMIT_NOFILE, kLimit);
  CHECK_0(pipe(ends));
  put(ends[1], "x");
  on_new_and_main_thread(select_with_one_set);
  CHECK_SUCCEEDS(fork_child(select_with_one_set));

  fd_set sets[4] = {0};
  FD_SET(kHigh % FD_SETSIZE, &sets[kHigh / FD_SETSIZE]);
  CHECK_OK(dup2(ends[0], kHigh));
  CHECK_EQ(select(kLimit, sets, NULL, NULL, &(struct timeval){0}), 1);
  CHECK_0(close(kHigh));
  CHECK_FAILS(select(kHigh + 1, sets, NULL, NULL, &(struct timeval){0}), EBADF);
}
