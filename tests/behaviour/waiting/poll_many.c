// Several threads poll the same several hundred descriptors.
#include "tests/behaviour/harness.h"

enum { kPipes = 300 };
static int ends[kPipes][2];

static void poller(long index) {
  struct pollfd set[kPipes];
  for (int i = 0; i < kPipes; i++) set[i] = (struct pollfd){ends[i][0], POLLIN, 0};
  if (!index) put_later(ends[kPipes - 2][1]);
  CHECK_EQ(poll(set, kPipes, kForeverMs), 1);
  for (int i = 0; i < kPipes; i++) CHECK_EQ(set[i].revents, i == kPipes - 2 ? POLLIN : 0);
}

int main(void) {
  for (int i = 0; i < kPipes; i++) CHECK_0(pipe(ends[i]));
  in_parallel(4, poller);
}
