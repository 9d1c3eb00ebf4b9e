// Each way of reading waits for data, and leaves errno alone when it succeeds.
#include <sys/uio.h>

#include "tests/behaviour/harness.h"

static void test(void) {
  int ends[2];
  tcp_pair(ends);
  for (int way = 0; way < 7; way++) {
    char got[8] = "";
    struct iovec parts[] = {{got, 0}, {got, sizeof got}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    put_later(ends[1]);
    errno = EDOM;
    if (way == 0) CHECK_EQ(read(ends[0], got, sizeof got), 1);
    if (way == 1) CHECK_EQ(recv(ends[0], got, sizeof got, 0), 1);
    if (way == 2) CHECK_EQ(recvfrom(ends[0], got, sizeof got, 0, NULL, NULL), 1);
    if (way == 3) CHECK_EQ(readv(ends[0], parts, 2), 1);
    if (way == 4) CHECK_EQ(recvmsg(ends[0], &message, 0), 1);
    if (way == 5) CHECK_EQ(preadv2(ends[0], parts, 2, -1, 0), 1);
    if (way == 6) CHECK_EQ(syscall(SYS_read, ends[0], got, sizeof got), 1);
    CHECK_EQ(errno, EDOM);
    CHECK_STR(got, "x");
  }
}

int main(void) { on_new_and_main_thread(test); }
