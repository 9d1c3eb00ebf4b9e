// Datagrams keep their bounds and senders, and a short one says nothing about the next.
#include "tests/behaviour/harness.h"

static int receiver, sender;

static void send_three(void) {
  put(sender, "one");
  put(sender, "two");
  put(sender, "truncated");
}

int main(void) {
  receiver = bound_socket(SOCK_DGRAM);
  sender = bound_socket(SOCK_DGRAM);
  CHECK_0(connect_to(sender, receiver));
  const pthread_t thread = later(send_three);
  char got[16];
  struct sockaddr_in from[2];
  socklen_t length = sizeof from;
  CHECK_EQ(recvfrom(receiver, got, sizeof got, MSG_WAITALL, (struct sockaddr*)from, &length), 3);
  CHECK_EQ(length, sizeof *from);
  CHECK_EQ(from->sin_port, address_of(sender).sin_port);
  join(thread);
  CHECK_READS(receiver, "two");
  struct msghdr message = {.msg_iov = &(struct iovec){got, 4}, .msg_iovlen = 1};
  CHECK_EQ(recvmsg(receiver, &message, 0), 4);
  CHECK_EQ(message.msg_flags, MSG_TRUNC);
  CHECK_FAILS(recvmsg(receiver, &message, MSG_ERRQUEUE), EAGAIN);

  // The port stays taken, but no longer takes the sender's datagrams.
  CHECK_0(connect_to(receiver, receiver));
  put_later(sender);
  CHECK_FAILS(read_byte(sender), ECONNREFUSED);
}
