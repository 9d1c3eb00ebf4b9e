// With no descriptor left, accept fails with EMFILE, and threads, waits and forks still work.
#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/kernel_threads.h"

int main(void) {
  int ends[2], last = -1;
  set_limit(RLIMIT_NOFILE, 128);
  tcp_pair(ends);
  const int listener = tcp_listener(), client = tcp_client(listener);
  after_blocking_in_kernel(do_nothing);
  for (int fd; (fd = dup(0)) >= 0;) last = fd;
  CHECK_EQ(errno, EMFILE);
  CHECK_FAILS(accept(listener, NULL, NULL), EMFILE);
  CHECK_READ_WAITS(ends[0], ends[1]);
  after_blocking_in_kernel(settle);
  CHECK_SUCCEEDS(fork_child(settle));
  close(last);
  CHECK_EQ(accept(listener, NULL, NULL), last);
  CHECK_READ_WAITS(last, client);
}
