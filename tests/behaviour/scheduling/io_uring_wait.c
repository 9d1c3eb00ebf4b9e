// A thread waits in io_uring_enter for a read that another thread will satisfy.
#include <linux/io_uring.h>

#include "tests/behaviour/harness.h"

static void* map_ring(int ring, off_t part) {
  return (void*)CHECK_OK(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part));
}

static void test(void) {
  struct io_uring_params layout = {0};
  const int ring = syscall(SYS_io_uring_setup, 1, &layout);
  if (ring < 0) skip("no io_uring");
  char *submissions = map_ring(ring, IORING_OFF_SQ_RING), *completions = map_ring(ring, IORING_OFF_CQ_RING);
  struct io_uring_sqe* request = map_ring(ring, IORING_OFF_SQES);
  int ends[2];
  char byte = 0;
  unix_pair(ends);
  *request =
      (struct io_uring_sqe){.opcode = IORING_OP_RECV, .fd = ends[0], .addr = (uintptr_t)&byte, .len = 1};
  atomic_store((atomic_uint*)(submissions + layout.sq_off.tail), 1);
  put_later(ends[1]);
  CHECK_EQ(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0), 1);
  CHECK_EQ(((struct io_uring_cqe*)(completions + layout.cq_off.cqes))->res, 1);
  CHECK_EQ(byte, 'x');
}

int main(void) { on_new_and_main_thread(test); }
