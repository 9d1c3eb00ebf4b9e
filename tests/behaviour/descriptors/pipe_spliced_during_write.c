// A blocked write to a pipe goes on to its end, although the descriptor is used for vmsplice meanwhile.
#include <sys/uio.h>

#include "tests/behaviour/harness.h"

static int ends[2];

static void write_all(void) { CHECK_EQ(write(ends[1], pattern(kBig), kBig), kBig); }

int main(void) {
  CHECK_0(pipe(ends));
  const pthread_t writer = spawn_blocked(write_all);
  AWAIT(poll_one(ends[1], POLLOUT, 0) == 0);
  CHECK_FAILS(vmsplice(ends[1], &(struct iovec){"x", 1}, 1, SPLICE_F_NONBLOCK), EAGAIN);
  read_pattern(ends[0], kBig);
  join(writer);
}
