// The program's mistakes get the kernel's errors, not a wait.
#include <sys/epoll.h>
#include <sys/uio.h>

#include "tests/behaviour/harness.h"

int main(void) {
  int ends[2], tube[2];
  char byte;
  tcp_pair(ends);
  CHECK_0(pipe(tube));
  CHECK_READ_WAITS(ends[0], ends[1]);
  const int closed[] = {-1, 900, INT32_MAX, INT32_MIN};
  for (int i = 0; i < COUNT(closed); i++) {
    CHECK_FAILS(read_byte(closed[i]), EBADF);
    CHECK_FAILS(write(closed[i], "x", 1), EBADF);
    CHECK_FAILS(accept(closed[i], NULL, NULL), EBADF);
    CHECK_FAILS(close(closed[i]), EBADF);
  }
  CHECK_FAILS(recv(tube[0], &byte, 1, 0), ENOTSOCK);
  CHECK_FAILS(accept(tube[0], NULL, NULL), ENOTSOCK);
  CHECK_FAILS(read_byte(tube[1]), EBADF);
  CHECK_FAILS(read_byte(tcp_listener()), ENOTCONN);
  CHECK_FAILS(pread(ends[0], &byte, 1, 0), ESPIPE);
  CHECK_FAILS(syscall(SYS_readv, ends[0], &(struct iovec){&byte, 1}, -1), EINVAL);
  CHECK_FAILS(syscall(100000), ENOSYS);
  CHECK_FAILS(epoll_wait(tube[0], &(struct epoll_event){0}, 1, -1), EINVAL);
}
