// A forked child makes threads of its own and waits on sockets that its parent has waited on.
#include "tests/behaviour/harness.h"

static int ends[2], generation;

static void work(long index) {
  int own[2];
  tcp_pair(own);
  CHECK_READ_WAITS(own[index % 2], own[!(index % 2)]);
}

static void live(void) {
  CHECK_READ_WAITS(ends[0], ends[1]);
  in_parallel(32, work);
  if (++generation < 3) CHECK_SUCCEEDS(fork_child(live));
  CHECK_READ_WAITS(ends[0], ends[1]);
}

int main(void) {
  tcp_pair(ends);
  join(spawn(live));
}
