// A thread waits in io_uring_enter for a read that another thread will satisfy.
#include "tests/behaviour/support/ring.h"

static void test(void) {
  const struct Ring ring = open_ring();
  int ends[2];
  char byte = 0;
  unix_pair(ends);
  put_later(ends[1]);
  const struct io_uring_sqe receive = {
      .opcode = IORING_OP_RECV, .fd = ends[0], .addr = (uintptr_t)&byte, .len = 1};
  CHECK_EQ(run_on_ring(&ring, receive), 1);
  CHECK_EQ(byte, 'x');
}

int main(void) { on_new_and_main_thread(test); }
