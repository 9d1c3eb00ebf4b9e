// Neither a ring's completions nor its end interrupt the calls of threads that have nothing to do with it.
#include <sys/sem.h>

#include "tests/behaviour/support/ring.h"

static int semaphore;

static void wait_in_kernel(void) {
  CHECK_FAILS(semtimedop(semaphore, &(struct sembuf){0, -1, 0}, 1, &(struct timespec){0, 100000000}), EAGAIN);
}

static void close_unused_ring(void) {
  const int ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
  if (ring < 0) skip("no io_uring");
  CHECK_0(close(ring));
  block_forever();
}

static void submit_timeout(long flags) {
  const struct Ring ring = open_ring();
  submit_with(&ring, (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)&kShort, .len = 1},
              flags);
  join(spawn(wait_in_kernel));
  CHECK_EQ(await_result(&ring), -ETIME);
}

int main(void) {
  semaphore = CHECK_OK(semget(IPC_PRIVATE, 1, 0600));
  spawn(close_unused_ring);
  join(spawn(wait_in_kernel));
  join(spawn_with(submit_timeout, 0));
  join(spawn_with(submit_timeout, IORING_ENTER_GETEVENTS));
  submit_timeout(0);
  CHECK_0(semctl(semaphore, 0, IPC_RMID));
}
