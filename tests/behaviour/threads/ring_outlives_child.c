// A request that a thread submits while it has a child is still there when the child has gone.
#include "tests/behaviour/support/ring.h"

static void test(void) {
  const struct Ring ring = open_ring();
  int ends[2];
  char byte = 0;
  CHECK_0(pipe(ends));
  const pid_t child = fork_child(do_nothing);
  submit(&ring,
         (struct io_uring_sqe){.opcode = IORING_OP_READ, .fd = ends[0], .addr = (uintptr_t)&byte, .len = 1});
  CHECK_SUCCEEDS(child);
  sleep_ms(kShortMs);
  put(ends[1], "x");
  CHECK_EQ(await_result(&ring), 1);
}

int main(void) { on_new_and_main_thread(test); }
