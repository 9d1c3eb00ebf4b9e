// A socket's O_NONBLOCK counts as it was when the call began. A pipe's counts each time that its writer
// wakes.
#include <sys/ioctl.h>

#include "tests/behaviour/harness.h"

static int ends[2];

static void reader(void) { CHECK_EQ(recv(ends[0], (char[4]){0}, 4, MSG_WAITALL), 4); }

static void writer(void) {
  const long sent = write(ends[1], pattern(kBig), kBig);
  CHECK(sent > 0 && sent < kBig);
}

int main(void) {
  tcp_pair(ends);
  pthread_t thread = spawn_blocked(reader);
  CHECK_0(fcntl(ends[0], F_SETFL, O_NONBLOCK));
  put(ends[1], "ab");
  settle();
  put(ends[1], "cd");
  join(thread);

  CHECK_0(pipe(ends));
  thread = spawn(writer);
  CHECK_EQ(poll_one(ends[0], POLLIN, kForeverMs), 1);
  await_blocked(thread);
  CHECK_0(fcntl(ends[1], F_SETFL, O_NONBLOCK));
  read_pattern(ends[0], 8192);
  join(thread);
}
