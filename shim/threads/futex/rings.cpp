// Reads the requests that an io_uring is about to be given. Leaving futexes to the kernel whenever there is
// a ring would cost a database a kernel thread for each of its threads, so only a ring that cannot be read
// has that effect.
#include <algorithm>

#include "shim/threads/futex/futex.h"

namespace coshim::threads {
namespace {

// Newer than the oldest supported headers.
constexpr uint8_t kFutexWait = 51, kFutexWaitVector = 53;
constexpr uint32_t kHasNoIndexArray = 1 << 16;
// With any later flag, the requests may be laid out in another way.
constexpr uint32_t kKnownFlags = (kHasNoIndexArray << 3) - 1;

struct Ring {
  int fd;
  uint32_t entries;
  uint32_t flags;
  io_sqring_offsets offsets;
  const char* queue;
  const char* requests;
};

COSHIM_PER_PROCESS Lock lock;
COSHIM_PER_PROCESS Ring rings[64] = {};
COSHIM_PER_PROCESS size_t rings_made = 0;

Ring* find(int fd) {
  Ring* end = rings + std::min(rings_made, std::size(rings));
  Ring* ring = std::find_if(rings, end, [fd](const Ring& each) { return each.fd == fd; });
  return ring == end ? nullptr : ring;
}

bool may_hold_futex_request(const Ring& ring) {
  uint32_t head = 0;
  uint32_t tail = 0;
  if (!ring.queue || !ring.requests || (ring.flags & ~kKnownFlags) ||
      !copy_in(head, ring.queue + ring.offsets.head) || !copy_in(tail, ring.queue + ring.offsets.tail))
    return true;
  const size_t request_bytes = sizeof(io_uring_sqe) * (ring.flags & IORING_SETUP_SQE128 ? 2 : 1);
  for (uint32_t left = std::min(tail - head, ring.entries); left != 0; --left, ++head) {
    uint32_t index = head % ring.entries;
    const char* slot = ring.queue + ring.offsets.array + index * sizeof index;
    uint32_t start = 0;
    if ((!(ring.flags & kHasNoIndexArray) && !copy_in(index, slot)) ||
        !copy_in(start, ring.requests + index * request_bytes))
      return true;
    const uint8_t opcode = *reinterpret_cast<const uint8_t*>(&start);
    if (opcode >= kFutexWait && opcode <= kFutexWaitVector) return true;
  }
  return false;
}

}  // namespace

void note_ring(int fd, const io_uring_params& parameters, Loop* from) {
  if (parameters.flags & IORING_SETUP_SQPOLL) return leave_futexes_to_kernel(from);
  const Guard guard(lock);
  Ring* ring = find(fd);
  if (!ring) ring = &rings[rings_made++ % std::size(rings)];
  *ring = {fd, parameters.sq_entries, parameters.flags, parameters.sq_off, nullptr, nullptr};
}

void note_ring_mapping(const Call& mmap_call, long address) {
  const auto part = mmap_call.get<uint64_t>(5);
  const Guard guard(lock);
  Ring* ring = find(mmap_call.get<int>(4));
  if (ring && part == IORING_OFF_SQ_RING) ring->queue = reinterpret_cast<char*>(address);
  if (ring && part == IORING_OFF_SQES) ring->requests = reinterpret_cast<char*>(address);
}

bool is_ordinary_ring(int fd) {
  constexpr uint32_t kOfLayout = IORING_SETUP_CQSIZE | IORING_SETUP_CLAMP | IORING_SETUP_SUBMIT_ALL |
                                 IORING_SETUP_SQE128 | IORING_SETUP_CQE32 | kHasNoIndexArray;
  const Guard guard(lock);
  const Ring* ring = find(fd);
  return ring && !(ring->flags & ~kOfLayout);
}

void look_for_futex_requests(const Call& enter_call, Loop* from) {
  Ring ring{};
  if (!(enter_call.get<unsigned>(3) & IORING_ENTER_REGISTERED_RING)) {
    const Guard guard(lock);
    if (const Ring* known = find(enter_call.get<int>(0))) ring = *known;
  }
  if (may_hold_futex_request(ring)) leave_futexes_to_kernel(from);
}

}  // namespace coshim::threads
