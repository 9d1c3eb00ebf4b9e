// A descriptor sent with a long message arrives once, with its timeout, on a number used before.
#include "tests/behaviour/harness.h"

static int channel[2], passed[2];

union Control {
  struct cmsghdr header;
  char bytes[CMSG_SPACE(sizeof(int))];
};

static void sender(void) {
  union Control control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
  memcpy(CMSG_DATA(&control.header), &passed[0], sizeof(int));
  const struct msghdr message = {NULL,           0, &(struct iovec){pattern(kBig), kBig}, 1, &control,
                                 sizeof control, 0};
  CHECK_EQ(sendmsg(channel[1], &message, 0), kBig);
}

int main(void) {
  int old[2], received = -1;
  unix_pair(channel);
  tcp_pair(passed);
  unix_pair(old);
  CHECK_READ_WAITS(old[0], old[1]);
  close(old[0]);
  set_timeout(passed[0], SO_RCVTIMEO, kShortMs);
  const pthread_t thread = later(sender);
  for (long total = 0; total < kBig;) {
    union Control control;
    char chunk[8192];
    struct msghdr message = {NULL, 0, &(struct iovec){chunk, sizeof chunk}, 1, &control, sizeof control, 0};
    total += CHECK_GE(recvmsg(channel[0], &message, 0), 1);
    if (!message.msg_controllen) continue;
    CHECK_EQ(received, -1);
    memcpy(&received, CMSG_DATA(&control.header), sizeof received);
  }
  join(thread);
  CHECK_EQ(received, old[0]);
  CHECK_FAILS(read_byte(received), EAGAIN);
  set_timeout(passed[0], SO_RCVTIMEO, 0);
  CHECK_READ_WAITS(received, passed[1]);
}
