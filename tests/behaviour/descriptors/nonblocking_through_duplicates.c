// O_NONBLOCK belongs to the open file, however it is set and whichever duplicate is used.
#include <sys/ioctl.h>

#include "tests/behaviour/harness.h"

static void test(int from, int to) {
  const int copies[] = {dup(from), fcntl(from, F_DUPFD_CLOEXEC, 50), dup3(from, 70, 0)};
  for (int i = 0; i < COUNT(copies); i++) {
    CHECK_READ_WAITS(from, to);
    CHECK(!is_nonblocking(from));
    CHECK_0(i % 2 ? ioctl(copies[i], FIONBIO, &(int){1}) : fcntl(copies[i], F_SETFL, O_NONBLOCK));
    CHECK_FAILS(read_byte(from), EAGAIN);
    CHECK_0(i % 2 ? fcntl(from, F_SETFL, 0) : ioctl(from, FIONBIO, &(int){0}));
    CHECK_READ_WAITS(copies[i], to);
    close(copies[i]);
  }
}

static void test_copy_by_pidfd(void) {
  int ends[2];
  tcp_pair(ends);
  const int copy = syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, getpid(), 0), ends[0], 0);
  if (copy < 0 && errno == EPERM) return;  // A container's filter.
  CHECK_0(fcntl(copy, F_SETFL, O_NONBLOCK));
  CHECK_FAILS(read_byte(ends[0]), EAGAIN);
}

int main(void) {
  test_copy_by_pidfd();
  int ends[2];
  tcp_pair(ends);
  test(ends[0], ends[1]);
  CHECK_0(pipe(ends));
  test(ends[0], ends[1]);
}
