// A blocking write of any kind returns only when all of it is sent.
#include <sys/uio.h>

#include "tests/behaviour/harness.h"

static void send_in_every_way(int ends[2]) {
  char* data = pattern(kBig);
  for (int way = 0; way < 5; way++) {
    struct iovec parts[] = {{data, 7}, {data + 7, 0}, {data + 7, 700000}, {data + 700007, kBig - 700007}};
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT(parts)};
    const pthread_t reader = spawn_with(read_big_later, ends[1]);
    if (way == 0) CHECK_EQ(write(ends[0], data, kBig), kBig);
    if (way == 1) CHECK_EQ(send(ends[0], data, kBig, 0), kBig);
    if (way == 2) CHECK_EQ(sendto(ends[0], data, kBig, MSG_NOSIGNAL, NULL, 0), kBig);
    if (way == 3) CHECK_EQ(writev(ends[0], parts, COUNT(parts)), kBig);
    if (way == 4) CHECK_EQ(sendmsg(ends[0], &message, 0), kBig);
    join(reader);
    CHECK(parts[0].iov_len == 7 && parts[2].iov_base == data + 7 && parts[2].iov_len == 700000);
  }
}

int main(void) {
  int ends[2];
  narrow_tcp_pair(ends);
  send_in_every_way(ends);
  unix_pair(ends);
  send_in_every_way(ends);
}
