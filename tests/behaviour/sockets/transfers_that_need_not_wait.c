// splice, sendfile and recvmmsg return at once where the kernel does, though their socket is not ready.
#include <sys/sendfile.h>

#include "tests/behaviour/harness.h"

static void from_idle_socket(void) {
  int ends[2], full[2], spare[2];
  tcp_pair(ends);
  CHECK_0(pipe(full) || pipe(spare));
  const int size = CHECK_OK(fcntl(full[1], F_GETPIPE_SZ));
  CHECK_EQ(write(full[1], pattern(size), size), size);
  CHECK_FAILS(splice(ends[0], NULL, full[1], NULL, 1, SPLICE_F_NONBLOCK), EAGAIN);
  CHECK_FAILS(splice(ends[0], NULL, spare[0], NULL, 1, 0), EBADF);
  CHECK_FAILS(splice(ends[0], NULL, spare[1], NULL, 1, 1 << 20), EINVAL);
  CHECK_FAILS(splice(tcp_listener(), NULL, spare[1], NULL, 1, 0), ENOTCONN);
  CHECK_0(close(spare[0]));
  CHECK_FAILS(splice(ends[0], NULL, spare[1], NULL, 1, 0), EPIPE);
}

static void to_full_socket(void) {
  int ends[2], empty[2];
  unix_pair(ends);
  fill_socket(ends[0]);
  CHECK_0(pipe(empty));
  CHECK_FAILS(splice(empty[0], NULL, ends[0], NULL, 1, SPLICE_F_NONBLOCK), EAGAIN);
  CHECK_0(close(empty[1]));
  CHECK_0(splice(empty[0], NULL, ends[0], NULL, 1, 0));
  const int file = CHECK_OK(memfd_create("file", 0));
  put(file, "x");
  CHECK_0(sendfile(ends[0], file, NULL, 1));
  CHECK_0(sendfile(ends[0], file, &(off_t){1}, 1));
  CHECK_FAILS(sendfile(ends[0], file, forbidden_page(), 1), EFAULT);
  CHECK_FAILS(sendfile(ends[0], -1, NULL, 1), EBADF);
  CHECK_FAILS(sendfile(tcp_listener(), file, &(off_t){0}, 1), EPIPE);
  // There is room now, but too little for poll to say so.
  for (int i = 0; i < 4; i++) CHECK_EQ(read(ends[1], (char[4096]){0}, 4096), 4096);
  CHECK_0(poll_one(ends[0], POLLOUT, 0));
  CHECK_EQ(sendfile(ends[0], file, &(off_t){0}, kBig), 1);
}

static void bad_arguments_for_datagrams(void) {
  const int fd = bound_socket(SOCK_DGRAM);
  CHECK_FAILS(recvmmsg(fd, &(struct mmsghdr){0}, 1, 0, &(struct timespec){0, 2000000000}), EINVAL);
  CHECK_FAILS(recvmmsg(fd, forbidden_page(), 1, 0, NULL), EFAULT);
  struct mmsghdr message = {.msg_hdr = {.msg_iov = forbidden_page(), .msg_iovlen = 1}};
  CHECK_FAILS(recvmmsg(fd, &message, 1, 0, NULL), EFAULT);
}

int main(void) {
  signal(SIGPIPE, SIG_IGN);
  from_idle_socket();
  to_full_socket();
  bad_arguments_for_datagrams();
}
