// MSG_WAITALL gathers pieces, and is cut short by a timeout or the end of the stream.
#include "tests/behaviour/harness.h"

static int ends[2];

static void trickle(void) {
  for (const char* letter = "abcdef"; *letter; letter++) {
    CHECK_EQ(write(ends[1], letter, 1), 1);
    sleep_ms(2);
  }
}

static void test(void) {
  char got[8] = "";
  pthread_t writer = later(trickle);
  CHECK_EQ(recv(ends[0], got, 6, MSG_WAITALL), 6);
  CHECK_STR(got, "abcdef");
  join(writer);

  writer = later(trickle);
  struct iovec parts[] = {{got + 2, 4}, {got, 2}};
  CHECK_EQ(recvmsg(ends[0], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_WAITALL), 6);
  CHECK_STR(got, "efabcd");
  join(writer);

  put(ends[1], "12");
  CHECK_EQ(recv(ends[0], got, 1, MSG_PEEK), 1);
  set_timeout(ends[0], SO_RCVTIMEO, kShortMs);
  CHECK_LASTS(kShortLessTickMs, CHECK_EQ(recv(ends[0], got, 6, MSG_WAITALL), 2));
  set_timeout(ends[0], SO_RCVTIMEO, 0);

  put(ends[1], "345");
  close(ends[1]);
  CHECK_EQ(recv(ends[0], got, 6, MSG_WAITALL), 3);
  CHECK_0(recv(ends[0], got, 6, MSG_WAITALL));
}

int main(void) {
  tcp_pair(ends);
  test();
  unix_pair(ends);
  test();
}
