// A number that io_uring has closed is an ordinary descriptor when it comes back as another file.
#include "tests/behaviour/support/ring.h"

static struct Ring ring;

static void close_on_ring(int fd) {
  CHECK_0(run_on_ring(&ring, (struct io_uring_sqe){.opcode = IORING_OP_CLOSE, .fd = fd}));
}

static void comes_back_as_pipe_and_socket(const int ends[2]) {
  const int listener = tcp_listener(), client = tcp_client(listener);
  int pipe_ends[2];
  close_on_ring(ends[0]);
  CHECK_0(pipe(pipe_ends));
  CHECK_EQ(pipe_ends[0], ends[0]);
  CHECK_READ_WAITS(pipe_ends[0], pipe_ends[1]);
  close_on_ring(pipe_ends[0]);
  CHECK_EQ(run_on_ring(&ring, (struct io_uring_sqe){.opcode = IORING_OP_ACCEPT, .fd = listener}), ends[0]);
  CHECK_READ_WAITS(ends[0], client);
  CHECK_READ_WAITS(ends[0], client);
}

int main(void) {
  int before_ring[2], after_ring[2];
  tcp_pair(before_ring);
  CHECK_READ_WAITS(before_ring[0], before_ring[1]);
  ring = open_ring();
  comes_back_as_pipe_and_socket(before_ring);
  tcp_pair(after_ring);
  CHECK_READ_WAITS(after_ring[0], after_ring[1]);
  comes_back_as_pipe_and_socket(after_ring);
}
