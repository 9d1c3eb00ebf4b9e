// A read stops short at the urgent mark, and what follows is there without a new event.
#include "tests/behaviour/harness.h"

static int ends[2];

static void writer(void) {
  CHECK_EQ(send(ends[1], "before!", 7, MSG_OOB), 7);
  put(ends[1], "after");
}

// Before any wait on the socket.
static void read_all_up_to_mark(void) {
  char bytes[9];
  tcp_pair(ends);
  writer();
  settle();
  CHECK_EQ(recv(ends[0], bytes, sizeof bytes, MSG_WAITALL), 6);
  CHECK_EQ(recv(ends[0], bytes, 1, MSG_OOB), 1);
}

int main(void) {
  char urgent;
  join(spawn(read_all_up_to_mark));
  tcp_pair(ends);
  CHECK_READ_WAITS(ends[0], ends[1]);
  CHECK_FAILS(recv(ends[0], &urgent, 1, MSG_OOB), EINVAL);
  const pthread_t thread = later(writer);
  CHECK_READS(ends[0], "before");
  join(thread);
  CHECK_EQ(poll_one(ends[0], POLLPRI, -1), 1);
  CHECK_EQ(sockatmark(ends[0]), 1);
  CHECK_EQ(recv(ends[0], &urgent, 1, MSG_OOB), 1);
  CHECK_EQ(urgent, '!');
  CHECK_READS(ends[0], "after");

  // Again with everything queued, and no call between the two reads.
  writer();
  settle();
  CHECK_READS(ends[0], "before");
  CHECK_READS(ends[0], "after");
}
