// MSG_WAITALL ends at a message that carries descriptors, though the call has no room for them.
#include "tests/behaviour/harness.h"

static int ends[2];

static void send_with_descriptor(void) {
  union {
    char bytes[CMSG_SPACE(sizeof(int))];
    struct cmsghdr header;
  } control = {{0}};  // descriptor 0
  control.header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  const struct msghdr message = {.msg_iov = &(struct iovec){"fd", 2},
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof control};
  CHECK_EQ(sendmsg(ends[1], &message, 0), 2);
  put(ends[1], "later");
}

static void send_rest(void) { put(ends[1], "cd"); }

int main(void) {
  char text[8];
  start_runtime();
  unix_pair(ends);
  send_with_descriptor();
  CHECK_EQ(recv(ends[0], text, 7, MSG_WAITALL), 2);
  const pthread_t sender = later(send_with_descriptor);
  CHECK_EQ(recv(ends[0], text, 8, MSG_WAITALL), 7);
  join(sender);
  CHECK_READS(ends[0], "later");

  // Credentials do not end it.
  set_option(ends[0], SO_PASSCRED, 1);
  put(ends[1], "ab");
  later(send_rest);
  CHECK_EQ(recv(ends[0], text, 4, MSG_WAITALL), 4);
}
