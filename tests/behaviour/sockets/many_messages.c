// recvmmsg waits for every message unless told MSG_WAITFORONE.
#include "tests/behaviour/harness.h"

int main(void) {
  int ends[2];
  CHECK_0(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
  char got[3][8] = {"ab", "cde"};
  struct iovec parts[] = {{got[0], 2}, {got[1], 3}, {got[2], 8}};
  struct mmsghdr messages[3];
  for (int i = 0; i < 3; i++)
    messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[i], .msg_iovlen = 1}};
  start_runtime();
  CHECK_EQ(sendmmsg(ends[1], messages, 2, 0), 2);
  put_later(ends[1]);
  CHECK_EQ(recvmmsg(ends[0], messages, 3, 0, NULL), 3);
  CHECK(messages[0].msg_len == 2 && messages[1].msg_len == 3 && messages[2].msg_len == 1);
  put_later(ends[1]);
  CHECK_EQ(recvmmsg(ends[0], messages, 3, MSG_WAITFORONE, NULL), 1);
  CHECK_STR(got[0], "xb");
}
