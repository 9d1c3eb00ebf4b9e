// A pointer that the kernel cannot follow gives EFAULT, not a crash.
#include <sys/uio.h>

#include "tests/behaviour/harness.h"

int main(void) {
  int ends[2];
  tcp_pair(ends);
  void* const bad = forbidden_page();
  put_later(ends[1]);
  CHECK_FAILS(read(ends[0], bad, 1), EFAULT);
  CHECK_READS(ends[0], "x");
  CHECK_FAILS(write(ends[0], bad, 1), EFAULT);
  CHECK_FAILS(readv(ends[0], bad, 1), EFAULT);
  CHECK_FAILS(writev(ends[0], bad, 1), EFAULT);
  CHECK_FAILS(recvmsg(ends[0], bad, 0), EFAULT);
  CHECK_FAILS(sendmsg(ends[0], bad, 0), EFAULT);
  CHECK_FAILS(connect(ends[0], bad, 16), EFAULT);
  CHECK_FAILS(poll(bad, 1, 1), EFAULT);
  CHECK_FAILS(select(1, bad, NULL, NULL, NULL), EFAULT);
  CHECK_FAILS(nanosleep(bad, NULL), EFAULT);
}
