// A writer that is cancelled half way has sent a clean prefix, and leaves the socket usable.
#include "tests/behaviour/harness.h"

static int ends[2];
static char* data;

static void writer(void) {
  CHECK_LE(write(ends[0], data, kBig), kBig - 1);  // From glibc 2.41 the call returns its count first.
  pthread_testcancel();
}

int main(void) {
  unix_pair(ends);
  data = pattern(kBig);
  const pthread_t thread = spawn(writer);
  CHECK_EQ(poll_one(ends[1], POLLIN, -1), 1);
  await_blocked(thread);
  CHECK_0(pthread_cancel(thread));
  CHECK(join(thread) == PTHREAD_CANCELED);
  read_pattern(ends[1], CHECK_GE(recv(ends[1], malloc(kBig), kBig, MSG_PEEK), 1));
  CHECK_READ_WAITS(ends[1], ends[0]);
}
