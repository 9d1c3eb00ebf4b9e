// ring.h: an io_uring that runs one request at a time.
#pragma once

#include <linux/io_uring.h>

#include "tests/behaviour/harness.h"

static inline void* map_ring(int ring, off_t part) {
  return (void*)CHECK_OK(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part));
}

struct Ring {
  int fd;
  struct io_uring_params layout;
  char *submissions, *completions;
  struct io_uring_sqe* request;
};

static inline struct Ring open_ring_with(unsigned flags) {
  struct Ring ring = {.layout.flags = flags};
  ring.fd = syscall(SYS_io_uring_setup, 1, &ring.layout);
  if (ring.fd < 0) skip("no io_uring");
  ring.submissions = map_ring(ring.fd, IORING_OFF_SQ_RING);
  ring.completions = map_ring(ring.fd, IORING_OFF_CQ_RING);
  ring.request = map_ring(ring.fd, IORING_OFF_SQES);
  return ring;
}

static inline struct Ring open_ring(void) { return open_ring_with(0); }

static inline void submit_with(const struct Ring* ring, struct io_uring_sqe request, unsigned flags) {
  *ring->request = request;
  ++*(atomic_uint*)(ring->submissions + ring->layout.sq_off.tail);
  CHECK_EQ(syscall(SYS_io_uring_enter, ring->fd, 1, 0, flags, NULL, 0), 1);
}

static inline void submit(const struct Ring* ring, struct io_uring_sqe request) {
  submit_with(ring, request, 0);
}

static inline int await_result(const struct Ring* ring) {
  CHECK_0(syscall(SYS_io_uring_enter, ring->fd, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0));
  atomic_uint* head = (atomic_uint*)(ring->completions + ring->layout.cq_off.head);
  const struct io_uring_cqe* results = (struct io_uring_cqe*)(ring->completions + ring->layout.cq_off.cqes);
  const int result = results[*head % ring->layout.cq_entries].res;
  ++*head;
  return result;
}

static inline int run_on_ring(const struct Ring* ring, struct io_uring_sqe request) {
  submit(ring, request);
  return await_result(ring);
}
