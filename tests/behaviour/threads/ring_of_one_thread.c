// A ring stays usable by the thread that it is tied to, even if that happened before the first
// pthread_create.
#include "tests/behaviour/support/ring.h"

static void use(const struct Ring* ring) {
  for (int i = 0; i < 5; i++, usleep(200))
    CHECK_0(run_on_ring(ring, (struct io_uring_sqe){.opcode = IORING_OP_NOP}));
}

static void use_by_index(void) {
  const struct Ring ring = open_ring();
  struct io_uring_rsrc_update update = {.offset = -1U, .data = ring.fd};
  CHECK_EQ(syscall(SYS_io_uring_register, ring.fd, IORING_REGISTER_RING_FDS, &update, 1), 1);
  for (int i = 0; i < 5; i++, usleep(200))
    CHECK_0(syscall(SYS_io_uring_enter, update.offset, 0, 0, IORING_ENTER_REGISTERED_RING, NULL, 0));
}

int main(void) {
  const struct Ring early = open_ring_with(IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);
  join(spawn(use_by_index));
  use(&early);
}
