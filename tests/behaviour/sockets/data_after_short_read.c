// Data that arrives after a short read is seen at once by calls that may not wait.
#include <sys/ioctl.h>

#include "tests/behaviour/harness.h"

int main(void) {
  int ends[2];
  tcp_pair(ends);
  for (int way = 0; way < 3; way++) {
    CHECK_READ_WAITS(ends[0], ends[1]);
    put(ends[1], "y");
    for (int queued = 0; !queued;) CHECK_0(ioctl(ends[0], FIONREAD, &queued));
    if (way == 0) CHECK_EQ(recv(ends[0], &(char){0}, 1, MSG_DONTWAIT | MSG_PEEK), 1);
    if (way == 1) CHECK_EQ(poll_one(ends[0], POLLIN, 0), 1);
    if (way == 2) CHECK_0(fcntl(ends[0], F_SETFL, O_NONBLOCK));
    CHECK_READS(ends[0], "y");
  }
}
