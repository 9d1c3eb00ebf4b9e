// Reading nothing returns at once and consumes nothing; an empty datagram is a message.
#include <sys/uio.h>

#include "tests/behaviour/harness.h"

int main(void) {
  int ends[2];
  char byte;
  tcp_pair(ends);
  CHECK_READ_WAITS(ends[0], ends[1]);
  CHECK_0(read(ends[0], &byte, 0));
  CHECK_0(readv(ends[0], &(struct iovec){&byte, 0}, 1));
  CHECK_0(write(ends[0], "", 0));

  CHECK_0(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
  put(ends[1], "kept");
  CHECK_0(read(ends[0], &byte, 0));
  CHECK_READS(ends[0], "kept");
  put(ends[1], "dropped");
  CHECK_0(recv(ends[0], &byte, 0, 0));
  CHECK_0(writev(ends[1], &(struct iovec){&byte, 0}, 1));  // Unlike write, this sends nothing.
  CHECK_FAILS(recv(ends[0], &byte, 1, MSG_DONTWAIT), EAGAIN);
  CHECK_0(write(ends[1], "", 0));
  CHECK_READS(ends[0], "");
  CHECK_READ_WAITS(ends[0], ends[1]);
}
