// Numbers that the program never opened are closed, and taking them with dup2 disturbs nothing.
#include "tests/behaviour/harness.h"

// The runtime keeps its own descriptors just below this, or just above a lower limit.
enum { kHigh = 4096, kNear = 32 };

static void expect_closed(int fd) {
  CHECK_FAILS(fstat(fd, &(struct stat){0}), EBADF);
  CHECK_FAILS(read_byte(fd), EBADF);
  CHECK_FAILS(write(fd, &(uint64_t){1}, 8), EBADF);
}

int main(void) {
  struct rlimit limit;
  CHECK_0(getrlimit(RLIMIT_NOFILE, &limit));
  if (limit.rlim_max < 2 * kHigh) skip("needs 8,192 descriptors");
  set_limit(RLIMIT_NOFILE, 2 * kHigh);
  CHECK_0(close_range(3, ~0U, 0));
  start_runtime();
  for (int fd = 3; fd < kHigh + kNear; fd++) expect_closed(fd);

  int ends[2];
  CHECK_0(pipe(ends));
  sleep_ms(kShortMs);
  for (int fd = kHigh - kNear; fd < kHigh + kNear; fd++) CHECK_EQ(dup2(ends[0], fd), fd);
  sleep_ms(kShortMs);
  // Each of these needs a different one of the runtime's descriptors.
  CHECK_0(setuid(getuid()));
  CHECK_READ_WAITS(kHigh - 1, ends[1]);
  handle(SIGALRM, record_signal, 0);
  ualarm(1000, 0);
  AWAIT(signals_seen == 1);
}
