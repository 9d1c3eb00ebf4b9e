// With SO_PEEK_OFF, a peek that finds nothing does not mean that there is nothing to read.
#include "tests/behaviour/harness.h"

int main(void) {
  int ends[2];
  tcp_pair(ends);
  if (setsockopt(ends[0], SOL_SOCKET, SO_PEEK_OFF, &(int){0}, sizeof(int))) skip("TCP has no SO_PEEK_OFF");
  CHECK_0(poll_one(ends[0], POLLIN, 1));
  put(ends[1], "hello");
  settle();
  char text[16];
  CHECK_EQ(recv(ends[0], text, sizeof text, MSG_PEEK), 5);
  CHECK_FAILS(recv(ends[0], text, sizeof text, MSG_PEEK | MSG_DONTWAIT), EAGAIN);
  CHECK_READS(ends[0], "hello");
}
